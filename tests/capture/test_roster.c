#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/lookout.h"
#include "capture/tasks.h"
#include "unit.h"

/* A registry with a roster, a stopped child to put on that, and what the sink has heard. */
typedef struct {
    Sink sink;
    GString *heard;
    Roster *roster;
    Tasks *tasks;
    TaskKey child;
    uint64_t program;
} Scene;

static void hear_process(Sink *sink, const Process *process)
{
    g_string_append_printf(((Scene *)sink)->heard, "%s(%s)%s ", process->name,
                           process->command_line ?: "", process->end_ns ? "-ended" : "");
}

static void hear_thread(Sink *sink, G_GNUC_UNUSED const Thread *thread)
{
    g_string_append(((Scene *)sink)->heard, "thread ");
}

static void hear_thread_end(Sink *sink, G_GNUC_UNUSED uint32_t id, G_GNUC_UNUSED int64_t end_ns)
{
    g_string_append(((Scene *)sink)->heard, "thread-ended ");
}

static Scene *scene_new(void)
{
    int32_t pid = fork();
    if (pid == 0) {
        raise(SIGSTOP);
        _exit(0);
    }
    waitpid(pid, NULL, WUNTRACED);
    TaskStatus status;
    Scene *scene = g_new(Scene, 1);
    *scene = (Scene){
        .sink = {.process = hear_process, .thread = hear_thread, .thread_ended = hear_thread_end},
        .heard = g_string_new(NULL),
        .roster = roster_new(),
        .tasks = tasks_new(&scene->sink),
        .child = {pid, pid, .time_ns = clock_now_ns()},
        .program = procfs_program(pid, &status),
    };
    tasks_use_roster(scene->tasks, scene->roster);
    return scene;
}

static void scene_free(Scene *scene)
{
    kill(scene->child.pid, SIGKILL);
    waitpid(scene->child.pid, NULL, 0);
    tasks_free(scene->tasks);
    roster_free(scene->roster);
    g_string_free(scene->heard, TRUE);
    g_free(scene);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scene, scene_free)

static TaskThread *enrol(Scene *scene, uint32_t features, const char *name)
{
    roster_put(scene->roster, scene->child.pid,
               &(Member){features, scene->program, (char *)name, .command_line = (char *)"safe"});
    tasks_follow_roster(scene->tasks, scene->child.pid, ++scene->child.time_ns);
    return tasks_find(scene->tasks, &scene->child);
}

/* The child has our code. */
static bool has_mappings(const TaskThread *thread)
{
    return address_space_find(thread->process->space, (uintptr_t)scene_new, INT64_MAX);
}

TEST(roster, only_real_changes_are_reported)
{
    g_autoptr(Roster) roster = roster_new();
    const Member steps[] = {{FEATURE_ON_CPU, .program = 1},
                            {FEATURE_ON_CPU, .program = 1},
                            {FEATURE_ON_CPU, 1, .pod = (char *)"p"},
                            {0},
                            {0}};
    const guint change_counts[] = {1, 0, 1, 1, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        roster_put(roster, 7, &steps[i]);
        g_autoptr(GArray) changes = roster_take_changes(roster);
        g_assert_cmpuint(changes->len, ==, change_counts[i]);
    }
    g_assert_null(roster_find(roster, 7));
}

TEST(roster, only_a_member_with_a_profile_has_its_mappings_read)
{
    g_autoptr(Scene) scene = scene_new();
    g_assert_false(has_mappings(tasks_find_running(scene->tasks, &scene->child, 1)));
    g_assert_false(has_mappings(enrol(scene, FEATURE_INFO, NULL)));
    g_assert_true(has_mappings(enrol(scene, FEATURE_INFO | FEATURE_OFF_CPU, NULL)));
    g_assert_false(has_mappings(enrol(scene, FEATURE_INFO, NULL)));
}

TEST(roster, a_verdict_on_another_program_admits_nobody)
{
    g_autoptr(Scene) scene = scene_new();
    scene->program += 2;
    const TaskThread *thread = enrol(scene, FEATURE_ON_CPU, NULL);
    g_assert_cmpuint(thread->process->features, ==, 0);
    g_assert_false(has_mappings(thread));
    g_assert_false(
        target_admits(&(Target){.roster = scene->roster}, scene->child.pid, FEATURE_ON_CPU));
}

TEST(roster, the_sink_hears_of_labels_and_of_every_end)
{
    g_autoptr(Scene) scene = scene_new();
    tasks_thread_id(scene->tasks, enrol(scene, FEATURE_ON_CPU, "longer-than-fifteen-bytes"));
    enrol(scene, FEATURE_ON_CPU, "renamed");
    roster_put(scene->roster, scene->child.pid, NULL);
    tasks_executed(scene->tasks, &scene->child, "other");
    g_assert_cmpstr(scene->heard->str, ==,
                    "longer-than-fifteen-bytes(safe) thread renamed(safe) thread-ended "
                    "renamed(safe)-ended ");
    g_assert_cmpuint(tasks_find(scene->tasks, &scene->child)->process->features, ==, 0);
}

TEST(roster, a_member_at_rest_is_searched_once)
{
    g_autoptr(Scene) scene = scene_new();
    Target target = {.roster = scene->roster};
    Lookout *lookout = lookout_new(&target, FEATURE_JAVA);
    const uint32_t features[] = {FEATURE_ON_CPU, FEATURE_JAVA, FEATURE_JAVA};
    guint due_count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        enrol(scene, features[i], NULL);
        g_autoptr(GArray) due = lookout_take_due(lookout);
        due_count += due->len;
        g_assert_cmpuint(due_count, ==, i > 0);
        /* Its stop is reported just before it leaves its CPU. */
        while (procfs_count_switches(scene->child.pid) == 0)
            g_usleep(1000);
    }
    lookout_free(lookout);
}
