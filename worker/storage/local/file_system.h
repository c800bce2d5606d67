/* Telling a host's own file systems from a network's. */
#pragma once

#include <linux/magic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/vfs.h>

static inline bool file_system_is_local(const struct statfs *system)
{
    enum { ZFS_MAGIC = 0x2FC12FC1 };
    uint32_t kind = (uint32_t)system->f_type;
    return kind == EXT4_SUPER_MAGIC || kind == XFS_SUPER_MAGIC || kind == BTRFS_SUPER_MAGIC ||
           kind == F2FS_SUPER_MAGIC || kind == TMPFS_MAGIC || kind == OVERLAYFS_SUPER_MAGIC ||
           kind == ZFS_MAGIC;
}
