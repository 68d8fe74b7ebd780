/* A third of the time each: in a leaf, in a handler that interrupted it, and in a handler that
 * interrupted that one's leaf. With an argument, the handlers run on a stack of their own. */
#include <signal.h>
#include <unistd.h>

#include "planted.h"

static pid_t self;
static char alternate_stack[128 * 1024];

/* The signal arrives inside this function, whose return address on arm64 is only in a register. */
PLANTED void leaf(int signal_number)
{
    SPIN(8);
    SYSTEM_CALL(SYS_kill, self, signal_number, 0);
}

PLANTED void on_outer_signal(int signal_number)
{
    (void)signal_number;
    leaf(SIGUSR2);
    STAY();
}

PLANTED void on_inner_signal(int signal_number)
{
    (void)signal_number;
    leaf(0);
    STAY();
}

int main(int argc, char **argv)
{
    (void)argv;
    self = getpid();
    stack_t stack = {.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack};
    int flags = argc > 1 ? SA_ONSTACK : 0;
    struct sigaction outer = {.sa_handler = on_outer_signal, .sa_flags = flags};
    struct sigaction inner = {.sa_handler = on_inner_signal, .sa_flags = flags};
    if (sigaltstack(&stack, NULL) || sigaction(SIGUSR1, &outer, NULL) ||
        sigaction(SIGUSR2, &inner, NULL))
        return 1;
    for (int round = 0; round < 12; round++)
        leaf(SIGUSR1);
    return 0;
}
