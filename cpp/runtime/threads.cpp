#include "runtime/threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#ifdef PBO_X86
#include <emmintrin.h>
#endif
#ifndef _WIN32
#include <pthread.h>
#endif

namespace pbo {
namespace {

using Clock = std::chrono::steady_clock;

// Work that pays for waking a thread, and work that pays for sharing with one that is awake.
constexpr double kWakeNanoseconds = 30e3, kShareNanoseconds = 6e3;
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
  bool is_long;
  std::atomic<Index> next{0}, back{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  // The caller takes a few tasks from the front and the workers from the back, so that when a job
  // is repeated a task tends to find its memory in the same core's cache.
  void work(bool is_caller) {
    try {
      for (Index i = next++, front = 0; i < tasks; i = next++) {
        if (is_long) stop_if_asked();
        task(context, tasks > 32 ? i : is_caller ? front++ : tasks - 1 - back++);
      }
    } catch (...) {
      next = tasks;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

// Waits a few microseconds at most, without the system call that a yield would take.
template <class Condition>
bool spin_until(const Condition& condition) {
  for (int i = 0; i < 200; ++i) {
    if (condition()) return true;
#ifdef PBO_X86
    _mm_pause();
#endif
  }
  return false;
}

// Whether this thread has been asking for work so often that a woken worker would stay awake.
bool in_a_burst() {
  thread_local Clock::time_point last;
  thread_local int run = 0;
  const auto now = Clock::now();
  run = now - std::exchange(last, now) < kLinger / 2 ? std::min(run + 1, 8) : 0;
  return run == 8;
}

class Pool {
 public:
  // Returns false, having done nothing, if the pool is at work for another caller.
  bool run(Job& job, int helpers) {
    if (busy_ || busy_.exchange(true)) return false;
    grow(helpers);
    job_ = &job;
    seats_ = helpers;
    if (sleepers_ > 0) {
      const std::lock_guard<std::mutex> lock(mutex_);
      for (int i = 0; i < helpers; ++i) wake_.notify_one();
    }
    job.work(true);
    // A worker that is slow to wake costs nothing: only those who took a seat are waited for.
    const int seated = helpers - seats_.exchange(0);
    while (!spin_until([&] { return finished_ >= seated; })) std::this_thread::yield();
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
      job_->work(false);
      ++finished_;
    }
  }

  void await_seat() {
    const auto deadline = Clock::now() + kLinger;
    do {
      if (spin_until([&] { return seats_ > 0; })) return;
      std::this_thread::yield();
    } while (Clock::now() < deadline);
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
  thread_local Clock::time_point next;
  const auto now = Clock::now();
  if (now < next || !interrupt_check) return;
  next = now + kInterruptInterval;
  interrupt_check();
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }
int thread_count() { return wanted_threads; }
void set_thread_count(int count) { wanted_threads = std::max(count, 1); }

void run_tasks(Index tasks, double nanoseconds, Task task, const void* context) {
  const bool is_long = nanoseconds >= kWakeNanoseconds;
  const double worthwhile = std::max(2 * nanoseconds / kWakeNanoseconds, 2.0);
  const int threads = int(std::min({worthwhile, double(tasks), double(thread_count())}));
  if (threads > 1 && (is_long || (nanoseconds >= kShareNanoseconds && in_a_burst()))) {
    Job job{tasks, task, context, is_long};
    if (pool()->run(job, threads - 1)) {
      if (job.error) std::rethrow_exception(job.error);
      return;
    }
  }
  for (Index i = 0; i < tasks; ++i) {
    if (is_long) stop_if_asked();
    task(context, i);
  }
}

}  // namespace pbo
