#include "analysis/memory/launches.h"

#include "analysis/memory/places.h"
#include "store/sorted_rows.h"

static void free_place(void *place)
{
    g_ptr_array_unref(((LaunchPlace *)place)->functions);
    g_free(place);
}

static int compare_counts(const void *a, const void *b)
{
    return rows_compare_times(&(*(LaunchPlace *const *)b)->count,
                              &(*(LaunchPlace *const *)a)->count);
}

bool launches_summarise(const Filter *filter, Launches **result, GError **error)
{
    *result = NULL;
    if (!recording_property(filter->recording, "gpu_api"))
        return true;
    g_autoptr(Profile) profile = profile_query_any(filter, PROFILE_GPU_LAUNCH, error);
    if (!profile || !profile->count)
        return profile;
    Launches *launches = *result = g_new(Launches, 1);
    *launches = (Launches){profile->count, g_ptr_array_new_with_free_func(free_place)};
    g_autoptr(GHashTable) by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        g_autoptr(GPtrArray) functions = memory_place_functions(filter->recording, entry->stack_id);
        g_autofree char *text = memory_place_text(functions);
        LaunchPlace *place = g_hash_table_lookup(by_text, text);
        if (!place) {
            place = g_new(LaunchPlace, 1);
            *place = (LaunchPlace){g_steal_pointer(&functions), 0};
            g_ptr_array_add(launches->places, place);
            g_hash_table_insert(by_text, g_steal_pointer(&text), place);
        }
        place->count += entry->count;
    }
    g_ptr_array_sort(launches->places, compare_counts);
    return true;
}

void launches_free(Launches *launches)
{
    g_ptr_array_unref(launches->places);
    g_free(launches);
}
