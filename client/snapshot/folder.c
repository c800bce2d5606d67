#include "client/snapshot/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/limits.h"

char *folder_path_of(const struct snapshot_folder *folder, const char *name)
{
    return xformat("%s/%s", folder->path, name);
}

feedline_status folder_cannot(const char *verb, const char *path, feedline_error *error)
{
    return FAIL(error, FEEDLINE_IO, "cannot %s %s: %m", verb, path);
}

feedline_status folder_init(struct snapshot_folder *folder, const char *path, feedline_error *error)
{
    if (text_is_empty(path))
        return FAIL(error, FEEDLINE_INVALID, "give the snapshot's folder");
    if (strstr(path, "://"))
        return FAIL(error, FEEDLINE_INVALID, "%s: a snapshot is written to a folder; upload it afterwards",
                    path);
    AUTO(free_pointer) char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (path[0] != '/' && !here)
        return folder_cannot("find", "the current folder", error);
    folder->path = here ? xformat("%s/%s", here, path) : xstrdup(path);
    for (size_t length = strlen(folder->path); length > 1 && folder->path[length - 1] == '/'; length--)
        folder->path[length - 1] = '\0';
    if (!text_is_utf8(folder->path))
        return FAIL(error, FEEDLINE_INVALID, "the path of the snapshot's folder is not UTF-8");
    return FEEDLINE_OK;
}

static void forget(struct snapshot_folder *folder)
{
    json_decref(folder->manifest);
    json_decref(folder->place);
    *folder = (struct snapshot_folder){.path = folder->path};
}

void folder_free(struct snapshot_folder *folder)
{
    forget(folder);
    free(folder->path);
}

bool name_is_drafts(const char *name)
{
    return text_after(name, DRAFTS_PREFIX);
}

bool name_is_chunk(const char *name, uint64_t *number)
{
    *number = strtoull(name + strcspn(name, "0123456789"), NULL, 10);
    AUTO(free_pointer) char *proper = xformat(CHUNK_FILE, *number);
    return text_equal(name, proper);
}

/* The last two are the file system's own. */
static bool is_always_there(const char *name)
{
    return text_equal(name, ".") || text_equal(name, "..") || text_equal(name, "lost+found") ||
           text_after(name, ".nfs");
}

static feedline_status refuse(const struct snapshot_folder *folder, const char *name, feedline_error *error)
{
    error_set(error, FEEDLINE_MISMATCH, "%s holds %s, which is not part of a snapshot", folder->path, name);
    return error_hint(error, "choose a folder that is new or empty");
}

/* `*chunks` becomes one more than the highest chunk's number. */
static feedline_status check_names(struct snapshot_folder *folder, uint64_t *chunks, feedline_error *error)
{
    AUTO(io_close_folder) DIR *entries = opendir(folder->path);
    if (!entries)
        return errno == ENOENT ? FEEDLINE_OK : folder_cannot("use", folder->path, error);
    for (struct dirent *entry; errno = 0, (entry = readdir(entries));) {
        uint64_t number;
        if (name_is_chunk(entry->d_name, &number))
            *chunks = MAX(*chunks, MIN(number, UINT64_MAX - 1) + 1);
        else if (name_is_drafts(entry->d_name) || text_equal(entry->d_name, JOURNAL_FILE))
            folder->has_leftovers = true;
        else if (!is_always_there(entry->d_name) && !text_equal(entry->d_name, MANIFEST_FILE))
            return refuse(folder, entry->d_name, error);
    }
    return errno ? folder_cannot("list", folder->path, error) : FEEDLINE_OK;
}

/* Leaves `*text` NULL if there is no such file. Where locks are POSIX's, closing any descriptor of the
 * journal would give up the lock. */
static feedline_status read_if_there(const char *path, int held, char **text, size_t *size,
                                     feedline_error *error)
{
    AUTO(io_close) int opened = held < 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    int fd = MAX(opened, held);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return errno == ENOENT ? FEEDLINE_OK : folder_cannot("read", path, error);
    if ((uint64_t)file.st_size > 4 * LIMIT_MANIFEST_BYTES)
        return FAIL(error, FEEDLINE_MISMATCH, "%s is too large to be a snapshot's", path);
    *text = xmalloc((size_t)file.st_size);
    ssize_t got = io_read_at(fd, 0, (size_t)file.st_size, *text);
    *size = (size_t)got;
    return got < 0 ? folder_cannot("read", path, error) : FEEDLINE_OK;
}

/* The first that is missing or of the wrong size, or NULL. */
static const char *find_unsound(const struct snapshot_folder *folder, const json_t *chunks)
{
    for (size_t i = 0; i < json_array_size(chunks); i++) {
        struct chunk_entry entry;
        if (!chunk_entry_from_json(json_array_get(chunks, i), &entry))
            return "a chunk";
        const char *name = json_text_at(json_array_get(chunks, i), "file");
        AUTO(free_pointer) char *path = folder_path_of(folder, name);
        struct stat file;
        if (stat(path, &file) != 0 || (uint64_t)file.st_size != entry.bytes)
            return name;
    }
    return NULL;
}

static uint64_t sum_of(const json_t *chunks, const char *key)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < json_array_size(chunks); i++)
        sum += (uint64_t)json_integer_at(json_array_get(chunks, i), key);
    return sum;
}

static void raise_count(json_t *manifest, const char *key, uint64_t by)
{
    uint64_t count = (uint64_t)json_integer_at(manifest, key) + by;
    json_object_set_new(manifest, key, json_integer((json_int_t)count));
}

void folder_apply_line(struct snapshot_folder *folder, const json_t *line)
{
    json_t *chunks = json_object_get(line, "chunks");
    json_array_extend(json_object_get(folder->manifest, "chunks"), chunks);
    raise_count(folder->manifest, "samples", sum_of(chunks, "samples"));
    raise_count(folder->manifest, "skipped", (uint64_t)json_integer_at(line, "skipped"));
    folder->bytes += sum_of(chunks, "bytes");
    json_decref(folder->place);
    folder->place = json_incref(json_object_get(line, "place"));
}

/* Stops at the first line that a crash has torn, or whose chunks it lost. */
static feedline_status replay(struct snapshot_folder *folder, const char *journal, size_t size,
                              feedline_error *error)
{
    const char *end = journal ? memchr(journal, '\n', size) : NULL;
    if (!end)
        return FEEDLINE_OK;
    TRY_IN(manifest_load(journal, (size_t)(end - journal), &folder->manifest, error), error,
           "%s/" JOURNAL_FILE, folder->path);
    for (;;) {
        const char *start = end + 1;
        folder->journal_size = (uint64_t)(start - journal);
        end = memchr(start, '\n', size - folder->journal_size);
        json_auto_t *line = end ? json_loadb(start, (size_t)(end - start), 0, NULL) : NULL;
        if (!json_object_get(line, "place") || find_unsound(folder, json_object_get(line, "chunks")))
            return FEEDLINE_OK;
        folder_apply_line(folder, line);
    }
}

static feedline_status adopt_manifest(struct snapshot_folder *folder, const char *text, size_t size,
                                      feedline_error *error)
{
    TRY_IN(manifest_load(text, size, &folder->manifest, error), error, "%s/" MANIFEST_FILE, folder->path);
    const json_t *chunks = json_object_get(folder->manifest, "chunks");
    const char *unsound = find_unsound(folder, chunks);
    if (unsound) {
        error_set(error, FEEDLINE_FAILED, "the snapshot in %s is damaged: %s is missing or has another size",
                  folder->path, unsound);
        return error_hint(error, "remove the folder to make it again");
    }
    folder->bytes = sum_of(chunks, "bytes");
    folder->is_complete = true;
    return FEEDLINE_OK;
}

/* Reads in the order in which a writer makes things, so that one at work is never taken for foreign files. */
feedline_status folder_look(struct snapshot_folder *folder, int held_journal, feedline_error *error)
{
    forget(folder);
    uint64_t chunks = 0;
    AUTO(free_pointer) char *journal_path = folder_path_of(folder, JOURNAL_FILE), *journal = NULL;
    AUTO(free_pointer) char *manifest_path = folder_path_of(folder, MANIFEST_FILE), *manifest = NULL;
    size_t journal_size = 0, manifest_size = 0;
    TRY(check_names(folder, &chunks, error));
    TRY(read_if_there(journal_path, held_journal, &journal, &journal_size, error));
    TRY(read_if_there(manifest_path, -1, &manifest, &manifest_size, error));
    TRY(manifest ? adopt_manifest(folder, manifest, manifest_size, error)
                 : replay(folder, journal, journal_size, error));
    if (chunks == 0 || folder->manifest)
        return FEEDLINE_OK;
    error_set(error, FEEDLINE_MISMATCH, "%s holds chunks, but no " MANIFEST_FILE " that says whose",
              folder->path);
    return error_hint(error, "choose a folder that is new or empty");
}
