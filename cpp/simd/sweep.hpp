// Sums over all the rows, a block at a time, with the same bits on any number of threads.
#pragma once

#include <cmath>
#include <optional>

#include "runtime/threads.hpp"
#include "simd/pass.hpp"

namespace pbo::network {
inline namespace PBO_ISA {

// Few enough rows for a small network's lines to stay in the first-level cache.
constexpr Index kBlockRows = 120;

// The rows cut into even blocks, and the blocks dealt into chunks, one per task.
struct Blocks {
  Blocks(Index rows, Index most_rows, Index most_chunks)
      : rows(rows),
        length(
            round_up(ceil_div(rows, even_count(ceil_div(rows, most_rows), most_chunks)), kStrip)),
        count(ceil_div(rows, length)),
        chunks(std::clamp<Index>(most_chunks, 1, count)) {}

  // Calls body(first row, rows) for each block of a chunk.
  template <class Body>
  void for_each(Index chunk, const Body& body) const {
    for (Index b = chunk * count / chunks; b < (chunk + 1) * count / chunks; ++b) {
      if (b % 32 == 31) stop_if_asked();
      body(b * length, std::min(length, rows - b * length));
    }
  }

  Index rows, length, count, chunks;

 private:
  // As many blocks in each chunk; or, with too few for that, at least an even number.
  static Index even_count(Index least, Index chunks) {
    return least == 1 || chunks < 2 ? least : round_up(least, chunks <= least ? chunks : 2);
  }
};

// Adds up `size` values over the rows again and again, keeping its memory between times.
class Sweep {
 public:
  Sweep(const Network& net, const Data& data, Index size, double cost, Index delta_sets,
        Index block_rows = kBlockRows)
      : net_(net),
        data_(data),
        size_(size),
        stride_(round_up(size, 8)),
        delta_sets_(delta_sets),
        cost_(cost),
        blocks_(data.rows, block_rows, most_chunks(size, cost)),
        passes_(blocks_.chunks),
        sums_(blocks_.chunks * stride_) {}

  // body(pass, sums) adds a loaded block's share. The total is valid until the next call.
  template <class Body>
  const double* sum(const Body& body) {
    parallel_for(blocks_.chunks, cost_, [&](Index chunk) {
      std::optional<Pass>& pass = passes_[chunk];
      if (!pass) pass.emplace(net_, data_, blocks_.length, delta_sets_);
      double* sums = sums_.data() + chunk * stride_;
      std::fill_n(sums, stride_, 0.0);
      blocks_.for_each(chunk, [&](Index first, Index rows) {
        pass->load(first, rows);
        body(*pass, sums);
      });
    });
    double* total = sums_.data();
    for (Index chunk = 1; chunk < blocks_.chunks; ++chunk) {
      const double* part = total + chunk * stride_;
      for (Index i = 0; i < size_; ++i) total[i] += part[i];
    }
    return total;
  }

 private:
  // A power of two, so that the chunks divide evenly among the usual numbers of threads. Each
  // must outweigh the adding up of its own sums, and all of those must fit in 256 MB.
  static Index most_chunks(Index size, double cost) {
    Index chunks = 1;
    const auto least_cost = [&] {
      return (6e3 * double(chunks) + 16.0 * double(size)) * double(chunks);
    };
    while (chunks < 32 && cost >= least_cost() && chunks * size < (1 << 24)) chunks *= 2;
    return chunks;
  }

  const Network& net_;
  const Data& data_;
  const Index size_, stride_, delta_sets_;
  const double cost_;
  const Blocks blocks_;
  std::vector<std::optional<Pass>> passes_;
  Buffer sums_;
};

// Calls work(worker, n) for each network; make() builds a worker, whose memory serves several.
// Threads take whole networks unless those are few and large, when the worker spreads each one.
template <class Make, class Work>
void for_networks(Index count, double cost_each, bool large, const Make& make, const Work& work) {
  const bool one_by_one =
      large || (cost_each > 1e6 && count < 4 * thread_count() && count % thread_count());
  const Index group = one_by_one ? std::max<Index>(count, 1)
                                 : std::clamp<Index>(count / (16 * thread_count()), 1, 16);
  parallel_for(ceil_div(count, group), cost_each * double(count), [&](Index task) {
    auto worker = make();
    for (Index n = task * group; n < std::min(count, (task + 1) * group); ++n) {
      if (cost_each > 1e5) stop_if_asked();
      work(worker, n);
    }
  });
}

// Writes one network's steps into a Run.
class Record {
 public:
  Record(const Run& run, Index network, Index size, const double* start)
      : run_(run), network_(network), size_(size), current_(start) {
    std::fill_n(run.errors + slot(), run.most_steps, NAN);
    std::fill_n(run.passes + slot(), run.most_steps, 0.0);
  }

  bool wants_step() const { return taken_ < run_.steps[network_]; }
  const double* current() const { return current_; }
  double* trial() const { return run_.path + slot() * size_; }
  void count_pass() const { ++run_.passes[slot()]; }
  void accept(double error) {
    current_ = trial();
    run_.errors[slot()] = error;
    ++taken_;
  }
  void finish(Status status) {
    run_.status[network_] = std::int64_t(status);
    for (; taken_ < run_.most_steps; ++taken_) std::copy_n(current_, size_, trial());
  }

 private:
  Index slot() const { return network_ * run_.most_steps + taken_; }

  const Run& run_;
  const Index network_, size_;
  const double* current_;
  Index taken_ = 0;
};

inline double squared_norm(const double* values, Index count) { return dot(values, values, count); }

}  // namespace PBO_ISA
}  // namespace pbo::network
