/* The code symbols of a binary and of its debug files, by address. */
#pragma once

#include "elf/image.h"

typedef struct SymbolTable SymbolTable;

enum {
    SYMBOL_TABLE_MAX_IMAGES = 3
};

/* Merges the .symtab and .dynsym of each image that is not NULL. Borrows the images. */
SymbolTable *symbol_table_new(Image *const images[SYMBOL_TABLE_MAX_IMAGES]);
void symbol_table_free(SymbolTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymbolTable, symbol_table_free)

typedef struct {
    const char *name; /* the most public of its aliases */
    uint64_t start;
    uint64_t size;   /* if 0, it is only the nearest label in the same section */
    bool is_dynamic; /* from .dynsym, which leaves out the functions in between */
} Symbol;

bool symbol_table_find(const SymbolTable *table, uint64_t address, Symbol *symbol);

/* The name that symbol_table_find() gives in place of `alias`, or NULL if there is no other. */
const char *symbol_table_preferred(const SymbolTable *table, const char *alias);

/* The address of the defined symbol of that name, or 0. It searches the whole table. */
uint64_t symbol_table_address(const SymbolTable *table, const char *name);
