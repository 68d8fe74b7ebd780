/* Opens a target's files without trusting it: a target chooses its paths and links, and could aim
 * them at a device, a FIFO or a file outside its container. */
#pragma once

/* Opens `path` for reading as if `root_fd` were "/": no link and no ".." leads out of it. Only a
 * regular file is opened, and that never blocks. Returns a descriptor, or -1 with errno set. */
int target_file_open(int root_fd, const char *path);

/* The same for a folder, as an O_PATH descriptor. */
int target_folder_open(int root_fd, const char *path);

/* As target_file_open(), for one of the kernel's own links, such as /proc/PID/map_files/RANGE or
 * /proc/PID/exe.
 */
int target_file_open_link(const char *link_path);
