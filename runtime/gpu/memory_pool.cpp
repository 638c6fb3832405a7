#include "runtime/gpu/memory_pool.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

namespace kiln::runtime {

class GpuMemoryPool::Store : public std::enable_shared_from_this<Store> {
 public:
  Store(int ordinal, GpuMemoryKind kind, Users users) : gpu_(ordinal), kind_(kind), users_(users) {}

  Gpu& gpu() { return gpu_; }

  void startRound() {
    const std::scoped_lock lock(mutex_);
    lastRoundBytes_ = std::exchange(roundBytes_, 0);
  }

  std::shared_ptr<std::byte> take(size_t bytes) {
    const auto block = lend(std::max(bytes, kLeastBytes));
    if (!block) return nullptr;
    return {(*block)->memory,
            [store = shared_from_this(), block = *block](std::byte*) { store->takeBack(block); }};
  }

  bool trim() {
    const std::scoped_lock lock(mutex_);
    return shrinkTo(0);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    isClosed_ = true;
    shrinkTo(0);
  }

 private:
  static constexpr size_t kLeastBytes = 256;
  static constexpr size_t kSpareBytes = size_t{64} << 20;

  struct Block {
    std::byte* memory;
    size_t bytes;
    bool mayBeInUse = false;
  };
  using Blocks = std::list<Block>;

  /// A kept block serves if at most a third of it would be wasted.
  std::optional<Blocks::iterator> lend(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto block = std::ranges::find_if(
        kept_, [&](const Block& kept) { return kept.bytes >= bytes && kept.bytes - bytes <= bytes / 2; });
    if (block != kept_.end()) {
      awaitUsers(*block);
      keptBytes_ -= block->bytes;
      lent_.splice(lent_.begin(), kept_, block);
    } else {
      std::byte* memory = gpu_.allocate(kind_, bytes);
      if (!memory && shrinkTo(0)) memory = gpu_.allocate(kind_, bytes);
      if (!memory) return std::nullopt;
      lent_.push_front({memory, bytes});
    }
    roundBytes_ += lent_.front().bytes;
    return lent_.begin();
  }

  /// It allocates nothing, since it runs in a destructor.
  void takeBack(Blocks::iterator block) {
    const std::scoped_lock lock(mutex_);
    block->mayBeInUse = users_ == Users::Unknown;
    keptBytes_ += block->bytes;
    kept_.splice(kept_.end(), lent_, block);
    shrinkTo(isClosed_ ? 0 : kSpareBytes + std::max(roundBytes_, lastRoundBytes_));
  }

  void awaitUsers(const Block& block) {
    if (!block.mayBeInUse) return;
    gpu_.synchronize();
    for (Block& kept : kept_) kept.mayBeInUse = false;
  }

  /// The oldest go first. Returns whether any did.
  bool shrinkTo(size_t bytes) {
    const bool shrinks = keptBytes_ > bytes;
    for (; keptBytes_ > bytes; kept_.pop_front()) {
      awaitUsers(kept_.front());
      gpu_.release(kind_, kept_.front().memory);
      keptBytes_ -= kept_.front().bytes;
    }
    return shrinks;
  }

  Gpu gpu_;
  const GpuMemoryKind kind_;
  const Users users_;
  std::mutex mutex_;
  Blocks lent_;
  Blocks kept_;
  size_t keptBytes_ = 0;
  size_t roundBytes_ = 0;
  size_t lastRoundBytes_ = 0;
  bool isClosed_ = false;
};

GpuMemoryPool::GpuMemoryPool(int ordinal, GpuMemoryKind kind, Users users)
    : store_(std::make_shared<Store>(ordinal, kind, users)) {}

GpuMemoryPool::~GpuMemoryPool() { store_->close(); }

Gpu& GpuMemoryPool::gpu() { return store_->gpu(); }
void GpuMemoryPool::startRound() { store_->startRound(); }
std::shared_ptr<std::byte> GpuMemoryPool::take(size_t bytes) { return store_->take(bytes); }
bool GpuMemoryPool::trim() { return store_->trim(); }

}  // namespace kiln::runtime
