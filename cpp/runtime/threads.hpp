// A thread pool that survives fork and may be called from several threads at once.
#pragma once

#include "runtime/dispatch.hpp"

namespace pbo {

int thread_count();
void set_thread_count(int count);

// Long work calls `check` every few hundredths of a second, on the thread that asked for the work.
// It throws to stop that work.
void set_interrupt_check(void (*check)());
// parallel_for calls this between tasks; a long task calls it too.
void stop_if_asked();

using Task = void (*)(const void* context, Index task);
void run_tasks(Index tasks, double nanoseconds, Task task, const void* context);

// Calls body(0) ... body(tasks - 1), in any order, and rethrows the first exception.
// `nanoseconds` is a rough cost of all the tasks on one core: small work stays on this thread, and
// so does a nested call. For the same bits on any number of threads, cut the work into tasks
// without looking at thread_count(), and add up partial results in task order afterwards.
template <class Body>
void parallel_for(Index tasks, double nanoseconds, const Body& body) {
  const Task call = [](const void* context, Index task) {
    (*static_cast<const Body*>(context))(task);
  };
  run_tasks(tasks, nanoseconds, call, &body);
}

}  // namespace pbo
