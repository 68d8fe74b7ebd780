#include <glib/gstdio.h>

#include "agent/match/container.h"
#include "unit.h"

#define SHORT "0123456789ab"
#define ID SHORT "cdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "1b4e28ba-2fa1-11d2-883f-0016d3cca427"
#define SLICE "kubepods-burstable-pod1b4e28ba_2fa1_11d2_883f_0016d3cca427.slice"

TEST(container, each_runtime_is_known_by_its_cgroups)
{
    static const char *const cases[][3] = {
        {"0::/system.slice/docker-" ID ".scope\n", SHORT},
        {"12:rdma:/\n11:cpu,cpuacct:/docker/" ID "\n0::/system.slice/docker.service\n", SHORT},
        {"0::/../docker-" ID ".scope\n", SHORT},
        {"0::/kubepods.slice/" SLICE "/cri-containerd-" ID ".scope\n", SHORT, UID},
        {"0::/kubepods.slice/" SLICE "/crio-" ID ".scope/container\n", SHORT, UID},
        {"4:pids:/system.slice/containerd.service/" SLICE ":cri-containerd:" ID "\n", SHORT, UID},
        {"3:memory:/kubepods/besteffort/pod" UID "/" ID "\n", SHORT, UID},
        {"0::/docker/" OTHER "/kubelet/kubepods/pod" UID "/" ID "\n", SHORT, UID},
        {"0::/user.slice/user@1000.service/libpod-" ID ".scope/container\n", SHORT},
        {"0::/lxc.payload.web/system.slice/cron.service\n", "web"},
        {"5:cpu:/lxc/web\n", "web"},
        {"0::/machine.slice/libpod-conmon-" ID ".scope\n"},
        {"0::/lxc.monitor.web\n"},
        {"0::/system.slice/docker.service\n"},
        {"0::/a" ID "\n"},
        {"0::/\n"},
        {""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(Container) container = container_parse(cases[i][0]);
        g_assert_cmpstr(container.id, ==, cases[i][1]);
        g_assert_cmpstr(container.pod_uid, ==, cases[i][2]);
    }
}

TEST(container, a_pod_is_named_by_its_folder_of_logs)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *entry = g_build_filename(folder, "shop_cart-7d9f_" UID, NULL);
    g_assert_cmpint(g_mkdir(entry, 0700), ==, 0);
    g_autofree char *name = container_find_pod_name(folder, UID);
    g_assert_cmpstr(name, ==, "cart-7d9f");
    g_assert_null(container_find_pod_name(folder, SHORT));
    g_rmdir(entry);
    g_rmdir(folder);
}
