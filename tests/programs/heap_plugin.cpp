// A plug-in whose constructor waits for a thread, which is the first to use some forms of new.
#include <cstdio>
#include <thread>

struct alignas(256) Block {
    char bytes[256];
};

static void work()
{
    Block *volatile block = new Block;
    delete block;
}

__attribute__((constructor)) static void start()
{
    std::thread(work).join();
    std::puts("joined");
}
