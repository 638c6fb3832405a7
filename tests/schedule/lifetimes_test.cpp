#include "compiler/schedule/loop_ir/lifetimes.h"

#include <gtest/gtest.h>

namespace kiln::schedule {
namespace {

/// Whether a buffer from outside a block conflicts with one that the block allocates after its last use.
template <class Wrap>
bool conflictsWithALaterBuffer(Wrap wrap) {
  const Buffer outer{.place = Buffer::Place::Workspace, .index = 0};
  const Buffer inner{.place = Buffer::Place::Workspace, .index = 1};
  const Block body{Evaluate{Element{&outer}}, Allocate{&inner}, Evaluate{Element{&inner}}};
  Workspace workspace;
  workspace.buffers.resize(2);
  assignLifetimes({Allocate{&outer}, wrap(body)}, workspace);
  return workspace.buffers[0].lifetime.last >= workspace.buffers[1].lifetime.first;
}

TEST(Lifetimes, ABufferEndsAtItsLastUseInABranch) {
  EXPECT_FALSE(conflictsWithALaterBuffer([](const Block& body) { return If{ir::Size(1), body}; }));
}

TEST(Lifetimes, ABufferLastsThroughALoopOrAKernelThatUsesIt) {
  EXPECT_TRUE(conflictsWithALaterBuffer([](const Block& body) { return For{.body = body}; }));
  EXPECT_TRUE(conflictsWithALaterBuffer([](const Block& body) { return Launch{.body = body}; }));
}

}  // namespace
}  // namespace kiln::schedule
