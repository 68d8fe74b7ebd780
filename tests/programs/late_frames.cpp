// A game's frame loop, written with the standard library. Every eighth frame stalls in one of
// several ways, and prints the way's name and a CLOCK_MONOTONIC time inside the frame.
//
// Usage: late_frames ROUNDS
#include <pthread.h>
#include <sonde.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <future>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace game
{

constexpr auto stall = 25ms;

// Runs one job at a time on a thread of its own.
class Worker
{
  public:
    explicit Worker(const char *name) : thread([this] { serve(); })
    {
        pthread_setname_np(thread.native_handle(), name);
        thread.detach();
    }

    void submit(std::function<void()> next)
    {
        std::lock_guard<std::mutex> guard(mutex);
        job = std::move(next);
        changed.notify_all();
    }

    void finish()
    {
        std::unique_lock<std::mutex> lock(mutex);
        changed.wait(lock, [this] { return !job; });
    }

    void finish_impatiently()
    {
        std::unique_lock<std::mutex> lock(mutex);
        while (job)
            changed.wait_for(lock, 4ms);
    }

  private:
    void serve()
    {
        for (std::unique_lock<std::mutex> lock(mutex);; changed.notify_all()) {
            changed.wait(lock, [this] { return bool(job); });
            lock.unlock();
            job();
            lock.lock();
            job = nullptr;
        }
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::function<void()> job;
    std::thread thread;
};

class TextureCache
{
  public:
    void download(std::promise<void> &has_begun)
    {
        std::lock_guard<std::mutex> guard(mutex);
        has_begun.set_value();
        std::this_thread::sleep_for(stall);
        count++;
    }

    int lookup()
    {
        std::lock_guard<std::mutex> guard(mutex);
        return count;
    }

  private:
    std::mutex mutex;
    int count = 0;
};

void sort_sprites(Clock::duration length)
{
    static std::vector<unsigned> depths(500);
    static std::minstd_rand random;
    for (auto end = Clock::now() + length; Clock::now() < end;) {
        std::generate(depths.begin(), depths.end(), std::ref(random));
        std::sort(depths.begin(), depths.end());
    }
}

void solve_contacts(Clock::duration length)
{
    volatile double error = 1;
    for (auto end = Clock::now() + length; Clock::now() < end;) {
        for (int i = 0; i < 1000; i++)
            error = error * 0.5 + 1;
    }
}

void await_gamepad()
{
    std::mutex mutex;
    std::unique_lock<std::mutex> lock(mutex);
    std::condition_variable().wait_for(lock, stall, [] { return false; });
}

void compile_shader()
{
    std::async(std::launch::async, [] { solve_contacts(stall); }).get();
}

void ask_server(Worker &server)
{
    int ends[2];
    char byte = 0;
    if (pipe(ends) != 0)
        std::abort();
    server.submit([&] {
        std::this_thread::sleep_for(stall);
        close(ends[1]);
    });
    if (read(ends[0], &byte, 1) != 0)
        std::abort();
    close(ends[0]);
}

struct Engine {
    Worker loader{"loader"}, physics{"physics"};
    TextureCache textures;

    void start_download()
    {
        std::promise<void> has_begun;
        loader.submit([&] { textures.download(has_begun); });
        has_begun.get_future().wait();
    }

    void draw_frame(const std::string &way)
    {
        SONDE_SCOPE("frame");
        if (!way.empty())
            std::printf("%s %ld\n", way.c_str(), long(Clock::now().time_since_epoch().count()));
        physics.submit([&] {
            solve_contacts(way == "job" ? stall : 200us);
            if (way == "chain")
                textures.lookup();
        });
        physics.finish();
        textures.lookup();
        if (way == "retry") {
            loader.submit([] { std::this_thread::sleep_for(stall); });
            loader.finish_impatiently();
        }
        if (way == "timeout")
            await_gamepad();
        if (way == "future")
            compile_shader();
        if (way == "pipe")
            ask_server(loader);
        SONDE_SCOPE("paint");
        sort_sprites(way == "sort" ? stall : 200us);
    }
};

} // namespace game

int main(int, char **argv)
{
    alarm(60);
    auto &engine = *new game::Engine;
    for (int round = std::atoi(argv[1]); round > 0; round--) {
        for (std::string way :
             {"mutex", "job", "chain", "retry", "timeout", "future", "pipe", "sort"}) {
            for (int frame = 1; frame <= 8; frame++) {
                engine.loader.finish();
                if (frame == 8 && (way == "mutex" || way == "chain"))
                    engine.start_download();
                engine.draw_frame(frame == 8 ? way : "");
                std::this_thread::sleep_for(2ms);
            }
        }
    }
}
