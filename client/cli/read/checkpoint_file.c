#include "client/cli/read/checkpoint_file.h"

#include <inttypes.h>
#include <libgen.h>

#include "common/base/io.h"
#include "common/base/limits.h"
#include "common/base/random.h"
#include "common/flags/flags.h"

/* Renaming over a symbolic link would replace the link, and leave the file behind. */
static char *final_path(const char *path)
{
    return realpath(path, NULL) ?: xstrdup(path);
}

feedline_status checkpoint_file_resume(const char *path, bool may_remix, feedline_loader *loader,
                                       feedline_error *error)
{
    AUTO(free_pointer) char *target = final_path(path);
    if (access(dirname(target), W_OK | X_OK) != 0)
        return FAIL(error, FEEDLINE_IO, "cannot write the checkpoint %s: %m", path);
    struct stat file;
    if (stat(path, &file) != 0)
        return errno == ENOENT ? FEEDLINE_OK : FAIL(error, FEEDLINE_IO, "cannot read %s: %m", path);
    if (!S_ISREG(file.st_mode))
        return FAIL(error, FEEDLINE_INVALID, "the checkpoint %s is not a regular file", path);
    AUTO(free_pointer) char *checkpoint = NULL;
    TRY(flags_read_file(path, LIMIT_CHECKPOINT_BYTES, &checkpoint, error));
    TRY_IN((may_remix ? feedline_loader_remix : feedline_loader_restore)(loader, checkpoint, error), error,
           "%s", path);
    return FEEDLINE_OK;
}

feedline_status checkpoint_file_replace(const char *path, const char *checkpoint, feedline_error *error)
{
    AUTO(free_pointer) char *target = final_path(path);
    /* Ranks on several hosts may share the file, so a process id would not be unique. */
    AUTO(free_pointer) char *draft = xformat("%s.%" PRIx64, target, random_id());
    if (!io_create_text(draft, checkpoint) || rename(draft, target) != 0) {
        error_set(error, FEEDLINE_IO, "cannot write the checkpoint %s: %m", path);
        unlink(draft);
        return FEEDLINE_IO;
    }
    io_sync_folder(dirname(target)); /* without it, a crash leaves the old checkpoint, which is valid too */
    return FEEDLINE_OK;
}
