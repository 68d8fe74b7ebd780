/* The differential flame graph. The plain one is format_svg. */
#pragma once

#include <stdio.h>

#include "analysis/compare/diff_tree.h"

/* `profile` is one of those after. The caller checks the stream for write errors. */
void svg_write_difference(const Profile *profile, const DiffTree *merged, FILE *stream);
