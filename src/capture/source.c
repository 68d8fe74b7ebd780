#include "capture/source.h"

#include <sys/epoll.h>

void capture_wake_on(Capture *capture, int fd)
{
    /* Edge-triggered, since a perf event whose task has exited stays ready for ever. Should this
     * fail, the timer still drains. */
    epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

void capture_count_losses(Capture *capture, LossCounter *counter, int64_t now_ns)
{
    if (counter->count > 0) {
        Loss loss = {counter->source, counter->since_ns, now_ns, counter->count};
        capture->sink->loss(capture->sink, &loss);
    }
    counter->count = 0;
    counter->since_ns = now_ns;
}
