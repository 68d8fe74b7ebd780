/* Turns linkage names into the names that people know, so that a function has one name whichever
 * of its aliases, clones or split-off parts ran. */
#pragma once

/* A new copy without "@VERSION" and without a compiler's suffixes, such as ".isra.0.cold". */
char *function_name_base(const char *symbol);

/* A new copy of the base, demangled if it is C++ or Rust, without parameters or Rust's hash. */
char *function_name_demangle(const char *symbol);

/* How private a name looks among its aliases: 0 for "read", more for "__GI___libc_read". */
int function_name_obscurity(const char *symbol);
