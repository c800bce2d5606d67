/* Criterion runs each test by executing its program again, which the kernel cannot do with an arm64 program
 * on another CPU. Linked into a suite, this sends that through the emulator. */
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_WORDS = 64 };

__attribute__((visibility("default"))) int execve(const char *path, char *const argv[], char *const envp[])
{
    const char *words[MAX_WORDS] = {"env", "qemu-aarch64", path};
    size_t count = 3;
    while (*++argv && count < MAX_WORDS - 1)
        words[count++] = *argv;
    return (int)syscall(SYS_execve, "/usr/bin/env", words, envp);
}
