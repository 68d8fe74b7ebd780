#include "capture/syscalls/traits.h"

#include "model/system_call.h"

static const struct {
    uint8_t traits;
    const char *names; /* each between spaces */
} groups[] = {
    {SYSCALL_DESCRIPTOR_0 | SYSCALL_TRANSFERS,
     " read write pread64 pwrite64 readv writev preadv pwritev preadv2 pwritev2 sendto recvfrom "
     "sendmsg recvmsg sendfile splice copy_file_range "},
    {SYSCALL_DESCRIPTOR_0,
     " dup dup2 dup3 close fstat fstatfs lseek fsync fdatasync syncfs sync_file_range ftruncate "
     "fallocate "
     "fadvise64 readahead flock fcntl fchmod fchown fchdir getdents getdents64 fgetxattr fsetxattr "
     "flistxattr connect accept accept4 bind listen shutdown sendmmsg recvmmsg getsockopt "
     "setsockopt getsockname getpeername "},
    {SYSCALL_DESCRIPTOR_0 | SYSCALL_CONTROLS, " ioctl "},
    {SYSCALL_DESCRIPTOR_4, " mmap "},
    {SYSCALL_PATH_0, " execve symlink mknod stat lstat statfs access readlink unlink rename mkdir "
                     "rmdir chdir chmod "
                     "chown lchown truncate "
                     "link getxattr lgetxattr setxattr lsetxattr listxattr llistxattr "},
    {SYSCALL_PATH_0 | SYSCALL_OPENS, " open creat "},
    {SYSCALL_PATH_1 | SYSCALL_OPENS, " openat openat2 "},
    /* With an empty path, these act on their descriptor. */
    {SYSCALL_PATH_1 | SYSCALL_DESCRIPTOR_0,
     " newfstatat statx faccessat faccessat2 readlinkat unlinkat renameat renameat2 mkdirat "
     "fchmodat fchownat linkat utimensat "},
    {SYSCALL_ENDS, " exit exit_group rt_sigreturn "},
};

void syscall_traits_fill(uint8_t traits[SYSCALL_NUMBER_LIMIT])
{
    for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
        const char *name = system_call_name(number);
        g_autofree char *word = name ? g_strconcat(" ", name, " ", NULL) : NULL;
        for (size_t i = 0; word && i < G_N_ELEMENTS(groups); i++)
            traits[number] |= strstr(groups[i].names, word) ? groups[i].traits : 0;
    }
}
