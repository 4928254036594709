#include "runtime/threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace pbo {
namespace {

// Work that a second thread cannot shorten, and work that pays for waking one more thread.
constexpr double kSerialNanoseconds = 30e3;
constexpr double kNanosecondsPerThread = 15e3;
// Training calls kernels in quick succession, so a worker stays awake this long after a job.
constexpr std::chrono::microseconds kLinger{200};

std::atomic<int> wanted_threads{1};

constexpr std::chrono::milliseconds kInterruptInterval{50};

void (*interrupt_check)() = nullptr;
// Set in a worker, to the flag that says that its job has been given up.
thread_local const std::atomic<bool>* abandoned = nullptr;

struct Job {
  Index tasks;
  Task task;
  const void* context;
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void work() {
    try {
      for (Index i = next++; i < tasks; i = next++) {
        stop_if_asked();
        task(context, i);
      }
    } catch (...) {
      next = tasks;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  // Returns false, having done nothing, if the pool is at work for another caller.
  bool run(Job& job, int helpers) {
    if (busy_.exchange(true)) return false;
    grow(helpers);
    job_ = &job;
    seats_ = helpers;
    if (sleepers_ > 0) {
      const std::lock_guard<std::mutex> lock(mutex_);
      for (int i = 0; i < helpers; ++i) wake_.notify_one();
    }
    job.work();
    // A worker that is slow to wake costs nothing: only those who took a seat are waited for.
    const int seated = helpers - seats_.exchange(0);
    while (finished_ < seated) std::this_thread::yield();
    finished_ = 0;
    busy_ = false;
    return true;
  }

 private:
  void grow(int helpers) {
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // The system allows no more threads; the ones there are take all the tasks.
    }
  }

  void serve() {
    for (;;) {
      await_seat();
      int seats = seats_;
      if (seats <= 0 || !seats_.compare_exchange_strong(seats, seats - 1)) continue;
      abandoned = &job_->failed;
      job_->work();
      ++finished_;
    }
  }

  void await_seat() {
    const auto deadline = std::chrono::steady_clock::now() + kLinger;
    while (seats_ <= 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    if (seats_ > 0) return;
    std::unique_lock<std::mutex> lock(mutex_);
    ++sleepers_;
    if (seats_ <= 0) wake_.wait(lock);
    --sleepers_;
  }

  std::atomic<bool> busy_{false};
  std::atomic<int> seats_{0}, finished_{0}, sleepers_{0};
  Job* job_ = nullptr;
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Never destroyed: detached workers may still be waiting on it when the process exits.
Pool*& pool() {
  static Pool* instance = new Pool;
  return instance;
}

// A child process has none of the workers, and the old pool's lock may be held for good.
[[maybe_unused]] const bool fork_safe = [] {
  pool();
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { pool() = new Pool; });
#endif
  return true;
}();

}  // namespace

void stop_if_asked() {
  if (abandoned) {
    if (*abandoned) throw std::exception();
    return;
  }
  thread_local std::chrono::steady_clock::time_point next;
  const auto now = std::chrono::steady_clock::now();
  if (now < next || !interrupt_check) return;
  next = now + kInterruptInterval;
  interrupt_check();
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }
int thread_count() { return wanted_threads; }
void set_thread_count(int count) { wanted_threads = std::max(count, 1); }

void run_tasks(Index tasks, double nanoseconds, Task task, const void* context) {
  const double worthwhile =
      nanoseconds < kSerialNanoseconds ? 1 : nanoseconds / kNanosecondsPerThread;
  const int threads = int(std::min({worthwhile, double(tasks), double(thread_count())}));
  if (threads > 1) {
    Job job{tasks, task, context};
    if (pool()->run(job, threads - 1)) {
      if (job.error) std::rethrow_exception(job.error);
      return;
    }
  }
  for (Index i = 0; i < tasks; ++i) {
    if (nanoseconds >= kSerialNanoseconds) stop_if_asked();
    task(context, i);
  }
}

}  // namespace pbo
