#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <thread>
#include <utility>

#include "base/time.h"

namespace sidepost::delivery {

// One thread that runs the completions of all gRPC streams and callbacks. It replaces gRPC's
// callback API, whose poller threads sleep for 100 ms after each idle second.
class EventLoop {
 public:
  using Completion = std::function<void(bool ok)>;

  explicit EventLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue)
      : queue_(std::move(queue)), thread_([this] { RunCompletions(); }) {}
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop() = default;  // Requires a prior Stop().

  // Blocks until no tag is pending, so the gRPC server must be shut down first.
  void Stop() {
    for (std::size_t count = pending_tag_count_; count != 0; count = pending_tag_count_) {
      pending_tag_count_.wait(count);
    }
    queue_->Shutdown();
    thread_.join();
  }

  [[nodiscard]] grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  // Returns the completion-queue tag for one operation. Thread-safe.
  void* CreateTag(Completion completion) {
    auto tag = std::make_unique<Completion>(std::move(completion));
    ++pending_tag_count_;
    return tag.release();
  }

  // Callers need this only for a tag that gRPC will never return.
  void DeleteTag(void* tag) {
    std::default_delete<Completion>()(static_cast<Completion*>(tag));
    if (--pending_tag_count_ == 0) pending_tag_count_.notify_all();
  }

  // Runs `task` on the loop's thread after `delay`. Thread-safe.
  void ScheduleTask(Duration delay, std::function<void()> task) {
    auto alarm = std::make_shared<grpc::Alarm>();
    alarm->Set(queue(), std::chrono::system_clock::now() + delay,
               CreateTag([alarm, task = std::move(task)](bool) { task(); }));
  }

 private:
  void RunCompletions() {
    pthread_setname_np(pthread_self(), "grpc");
    void* tag = nullptr;
    bool ok = false;
    while (queue_->Next(&tag, &ok)) {
      // Synchronizes with CreateTag() for ThreadSanitizer, because gRPC is not instrumented.
      pending_tag_count_.load();
      (*static_cast<Completion*>(tag))(ok);
      DeleteTag(tag);
    }
  }

  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::atomic<std::size_t> pending_tag_count_ = 0;
  std::thread thread_;
};

}  // namespace sidepost::delivery
