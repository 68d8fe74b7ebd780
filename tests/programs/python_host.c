/* Embeds a shared CPython, on a thread of its own. Usage: python_host LIBRARY ARGUMENT... */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static int word_count, status = 1;

static void *run_python(void *data)
{
    char **words = data;
    void *library = dlopen(words[0], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    if (run)
        status = run(word_count, words);
    else
        fprintf(stderr, "%s\n", dlerror());
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    word_count = argc - 1;
    pthread_create(&thread, NULL, run_python, argv + 1);
    pthread_join(thread, NULL);
    return status;
}
