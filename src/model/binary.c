#include "model/binary.h"

#include "base/descriptor.h"
#include "model/script.h"

Root *root_new(int fd)
{
    Root *root = g_atomic_rc_box_new(Root);
    root->fd = fd;
    return root;
}

Root *root_ref(Root *root)
{
    return g_atomic_rc_box_acquire(root);
}

static void root_clear(void *data)
{
    descriptor_clear(&((Root *)data)->fd);
}

void root_unref(Root *root)
{
    g_atomic_rc_box_release_full(root, root_clear);
}

Binary *binary_new(BinaryKind kind, const char *path, int fd, Root *root)
{
    static uint32_t last_id;
    Binary *binary = g_atomic_rc_box_new(Binary);
    *binary = (Binary){
        .id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED),
        .kind = kind,
        .path = g_strdup(path),
        .fd = fd,
        .root = root ? root_ref(root) : NULL,
    };
    return binary;
}

Binary *binary_ref(Binary *binary)
{
    return g_atomic_rc_box_acquire(binary);
}

static void binary_clear(void *data)
{
    Binary *binary = data;
    g_free(binary->path);
    descriptor_clear(&binary->fd);
    g_clear_pointer(&binary->root, root_unref);
    g_clear_pointer(&binary->names, script_names_free);
}

void binary_unref(Binary *binary)
{
    g_atomic_rc_box_release_full(binary, binary_clear);
}
