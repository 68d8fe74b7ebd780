/* What a report says of a recording that was made from a history. */
#pragma once

#include "cli/json.h"
#include "cli/page.h"
#include "store/profile.h"

/* "2030-01-31T03:12:00Z to 2030-01-31T03:22:00Z (10 min)", as a new string. */
char *history_describe_range(const Profile *profile);

/* The range and step, how much of it agents ran for, and the hosts. */
void history_print(const Profile *profile, const Page *page);
json_t *history_to_json(const Profile *profile);
