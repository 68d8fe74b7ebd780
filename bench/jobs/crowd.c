/* Usage: crowd COUNT WAKING. Starts COUNT processes, of which WAKING wake once a second and the
 * rest only sleep, and then prints a line. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (long i = 0; i < strtol(argv[1], NULL, 10); i++) {
        pid_t child = fork();
        if (child < 0)
            return 1;
        if (child > 0)
            continue;
        for (;;)
            sleep(i < strtol(argv[2], NULL, 10) ? 1 : 1000000);
    }
    puts("ready");
    fflush(stdout);
    return pause();
}
