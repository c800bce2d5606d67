#include "worker/media/container/ffmpeg_versions.h"

#include <fnmatch.h>

#include "common/base/io.h"
#include "common/base/thread.h"
#include "worker/media/libraries.h"

#define DECLARE(major) extern struct ffmpeg_version ffmpeg_version_##major;
#define ADDRESS(major) &ffmpeg_version_##major,
FFMPEG_VERSIONS(DECLARE)
static struct ffmpeg_version *const versions[] = {FFMPEG_VERSIONS(ADDRESS)}; /* the newest first */

static struct ffmpeg_version *_Atomic chosen;

/* Leaves the error as it is if this is one of several versions, and is simply not installed. */
static void choose_if_loadable(struct ffmpeg_version *version, const char *file, feedline_error *error)
{
    struct optional_library library = version->library;
    library.file = file;
    feedline_error why;
    AUTO(free_pointer) char *absent = xformat("%s: cannot open", file);
    if (optional_library_load(&library, &why) == FEEDLINE_OK)
        chosen = version;
    else if (COUNT_OF(versions) == 1 || !strstr(why.message, absent))
        *error = why;
}

/* PyAV's wheel holds an FFmpeg, which lets pip install one where the user is not root. */
static void choose_from_pyav(feedline_error *error)
{
    AUTO(free_pointer) char *path = optional_library_beside("../../av.libs");
    AUTO(io_close_folder) DIR *folder = IS_IN_PYTHON_PACKAGE && path ? opendir(path) : NULL;
    for (const struct dirent *entry; folder && !chosen && (entry = readdir(folder));) {
        for (size_t i = 0; i < COUNT_OF(versions); i++) {
            AUTO(free_pointer) char *pattern = xformat("libavformat-*.so.%d.*", versions[i]->major);
            AUTO(free_pointer) char *file = xformat("%s/%s", path, entry->d_name);
            if (fnmatch(pattern, entry->d_name, 0) == 0)
                choose_if_loadable(versions[i], file, error);
        }
    }
}

feedline_status video_check_library(feedline_error *error)
{
    static pthread_mutex_t choosing = PTHREAD_MUTEX_INITIALIZER;
    if (chosen)
        return FEEDLINE_OK;
    LOCK(&choosing);
    feedline_error why;
    error_set(&why, FEEDLINE_FAILED, "the worker needs FFmpeg, and finds none of libavformat.so.%d to %d",
              versions[COUNT_OF(versions) - 1]->major, versions[0]->major);
    error_hint(
        &why,
        "install it on each worker: pip install 'av>=18', or on Debian or Ubuntu: sudo apt install ffmpeg");
    for (size_t i = 0; !chosen && i < COUNT_OF(versions); i++)
        choose_if_loadable(versions[i], versions[i]->library.file, &why);
    if (!chosen)
        choose_from_pyav(&why);
    if (chosen)
        return FEEDLINE_OK;
    *error = why;
    return why.status;
}

feedline_status video_read_clip(struct media_file *file, const struct video_request *request,
                                struct arena *arena, struct video_clip *clip, feedline_error *error)
{
    TRY(video_check_library(error));
    return chosen->read_clip(file, request, arena, clip, error);
}

feedline_status ffmpeg_reader_open(struct media_file *file, enum container container,
                                   struct sound_reader **reader, feedline_error *error)
{
    TRY(video_check_library(error));
    return chosen->open_sound(file, container, reader, error);
}
