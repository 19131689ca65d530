#pragma once

#include <cstddef>
#include <deque>
#include <string>

namespace sidepost::envelope {

// Backing storage for one record's string views. The strings keep their capacity across Reset().
class StringPool {
 public:
  // Returns an empty string whose address is stable until Reset().
  std::string& Acquire() {
    if (acquired_count_ == strings_.size()) strings_.emplace_back();
    auto& string = strings_[acquired_count_++];
    string.clear();
    return string;
  }

  void Reset() { acquired_count_ = 0; }

 private:
  std::deque<std::string> strings_;
  std::size_t acquired_count_ = 0;
};

}  // namespace sidepost::envelope
