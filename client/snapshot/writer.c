#include "client/snapshot/writer.h"

#include <sys/file.h>

#include "common/base/io.h"
#include "common/base/limits.h"
#include "common/base/random.h"

/* A worker may add a draft just after the folder was emptied. */
enum { SWEEPS = 4 };

void snapshot_writer_init(struct snapshot_writer *writer, struct snapshot_folder *folder)
{
    char *drafts = xformat("%s/" DRAFTS_PREFIX "%016" PRIx64, folder->path, random_id());
    *writer = (struct snapshot_writer){.folder = folder, .drafts = drafts, .journal = -1};
}

void snapshot_writer_free(struct snapshot_writer *writer)
{
    io_close(&writer->journal);
    free(writer->drafts);
}

feedline_status snapshot_writer_lock(struct snapshot_writer *writer, feedline_error *error)
{
    struct snapshot_folder *folder = writer->folder;
    if (!io_make_folders(folder->path, 0777))
        return folder_cannot("make", folder->path, error);
    AUTO(free_pointer) char *path = folder_path_of(folder, JOURNAL_FILE);
    AUTO(io_close) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd < 0)
        return folder_cannot("write", path, error);
    /* Some cluster file systems have no locks. A journal that is gone was the last writer's. */
    if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !io_is_at(fd, path))
        return FEEDLINE_AGAIN;
    writer->journal = io_take(&fd);
    return folder_look(folder, writer->journal, error);
}

static void remove_drafts(const char *path)
{
    for (int sweep = 0; sweep < SWEEPS && rmdir(path) != 0; sweep++) {
        AUTO(io_close_folder) DIR *entries = opendir(path);
        for (struct dirent *entry; entries && (entry = readdir(entries));)
            if (entry->d_name[0] != '.')
                unlinkat(dirfd(entries), entry->d_name, 0);
    }
}

/* Removes all drafts, and the chunks that the manifest does not have. What stays does no harm. */
static void sweep(const struct snapshot_folder *folder)
{
    uint64_t known = json_array_size(json_object_get(folder->manifest, "chunks")), number;
    AUTO(io_close_folder) DIR *entries = opendir(folder->path);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        AUTO(free_pointer) char *path = folder_path_of(folder, entry->d_name);
        if (name_is_drafts(entry->d_name) && entry->d_type != DT_LNK)
            remove_drafts(path);
        else if (!folder->is_complete && name_is_chunk(entry->d_name, &number) && number >= known)
            unlink(path);
    }
}

static bool append_line(struct snapshot_writer *writer, const char *text)
{
    struct snapshot_folder *folder = writer->folder;
    AUTO(free_pointer) char *line = xformat("%s\n", text);
    bool written = io_write_at(writer->journal, folder->journal_size, strlen(line), line);
    folder->journal_size += written ? strlen(line) : 0;
    return written;
}

feedline_status snapshot_writer_begin(struct snapshot_writer *writer, json_t *manifest, feedline_error *error)
{
    struct snapshot_folder *folder = writer->folder;
    sweep(folder);
    bool written = ftruncate(writer->journal, (off_t)folder->journal_size) == 0;
    if (!folder->manifest) {
        folder->manifest = json_incref(manifest);
        AUTO(free_pointer) char *text = manifest_dump(manifest, false);
        written = written && append_line(writer, text);
    }
    written = written && fsync(writer->journal) == 0 && io_sync_folder(folder->path) &&
              mkdir(writer->drafts, 0777) == 0;
    return written ? FEEDLINE_OK : folder_cannot("write in", folder->path, error);
}

static feedline_status move_chunk(const struct snapshot_writer *writer, json_t *draft, json_t *moved,
                                  feedline_error *error)
{
    const struct snapshot_folder *folder = writer->folder;
    struct chunk_entry entry;
    if (!chunk_entry_from_json(draft, &entry) || strchr(json_text_at(draft, "file"), '/'))
        return FAIL(error, FEEDLINE_FAILED, "a worker sent a malformed receipt");
    uint64_t number = json_array_size(json_object_get(folder->manifest, "chunks")) + json_array_size(moved);
    if (number >= LIMIT_CHUNKS)
        return FAIL(error, FEEDLINE_FAILED, "a snapshot may have at most %d chunks", LIMIT_CHUNKS);
    AUTO(free_pointer) char *name = xformat(CHUNK_FILE, number), *to = folder_path_of(folder, name);
    AUTO(free_pointer) char *from = xformat("%s/%s", writer->drafts, json_text_at(draft, "file"));
    if (rename(from, to) != 0)
        return folder_cannot("make", to, error);
    json_array_append_new(moved, chunk_entry_to_json(name, entry));
    return FEEDLINE_OK;
}

feedline_status snapshot_writer_add(struct snapshot_writer *writer, const json_t *receipt, json_t *place,
                                    feedline_error *error)
{
    struct snapshot_folder *folder = writer->folder;
    json_t *drafts = json_object_get(receipt, "chunks"), *moved = json_array();
    json_auto_t *line = json_pack("{sosIsO}", "chunks", moved, "skipped",
                                  (json_int_t)json_integer_at(receipt, "skipped"), "place", place);
    for (size_t i = 0; i < json_array_size(drafts); i++)
        TRY(move_chunk(writer, json_array_get(drafts, i), moved, error));
    AUTO(free_pointer) char *text = json_dumps(line, JSON_COMPACT);
    if (!append_line(writer, text))
        return folder_cannot("write in", folder->path, error);
    folder_apply_line(folder, line);
    return FEEDLINE_OK;
}

static bool write_manifest(const struct snapshot_writer *writer)
{
    const struct snapshot_folder *folder = writer->folder;
    AUTO(free_pointer) char *draft = xformat("%s/" MANIFEST_FILE, writer->drafts);
    AUTO(free_pointer) char *path = folder_path_of(folder, MANIFEST_FILE);
    AUTO(free_pointer) char *text = manifest_dump(folder->manifest, true);
    return io_create_text(draft, text) && io_sync_folder(folder->path) && rename(draft, path) == 0 &&
           io_sync_folder(folder->path);
}

feedline_status snapshot_writer_commit(struct snapshot_writer *writer, feedline_error *error)
{
    struct snapshot_folder *folder = writer->folder;
    if (!folder->is_complete && !write_manifest(writer))
        return folder_cannot("write the manifest in", folder->path, error);
    folder->is_complete = true;
    sweep(folder);
    AUTO(free_pointer) char *journal = folder_path_of(folder, JOURNAL_FILE);
    unlink(journal);
    snapshot_writer_release(writer);
    return FEEDLINE_OK;
}

void snapshot_writer_release(struct snapshot_writer *writer)
{
    if (writer->journal >= 0)
        remove_drafts(writer->drafts);
    io_close(&writer->journal);
}
