#include "config/document.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <exception>
#include <map>
#include <optional>
#include <ranges>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "config/file.h"

namespace sidepost::config {
namespace {

// Throwing is the only way to stop yaml-cpp from an event handler.
struct ParseAborted : std::exception {
  explicit ParseAborted(ValidationError cause) : error(std::move(cause)) {}
  ValidationError error;
};

class TreeBuilder : public YAML::EventHandler {
 public:
  [[nodiscard]] std::shared_ptr<const TreeNode> root() const { return root_; }

  // After a stray comma, yaml-cpp emits empty documents in an infinite loop.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      ThrowError(mark, "not valid YAML: unexpected punctuation");
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    BeginNode(mark, anchor, {});
    EndNode();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    // Custom tags, such as !env, would otherwise be silently ignored.
    if (tag.size() > 1 && tag.starts_with('!')) {
      ThrowError(mark,
                 "a value that starts with ! is a YAML tag, which is not supported; quote it");
    }
    BeginNode(mark, anchor, {.kind = TreeNode::Kind::kScalar, .text = value});
    EndNode();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) ThrowError(mark, "an alias refers to its own enclosing node");
    if (++alias_count_ > kMaxAliases) {
      ThrowError(mark, fmt::format("exceeds the limit of {} aliases", kMaxAliases));
    }
    AddToTotalSize(mark, found->second.size);
    AttachToParent(mark, found->second.node);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    BeginNode(mark, anchor, {.kind = TreeNode::Kind::kList});
  }
  void OnSequenceEnd() override { EndNode(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    BeginNode(mark, anchor, {.kind = TreeNode::Kind::kMap});
  }
  void OnMapEnd() override {
    Frame& frame = stack_.back();
    for (const TreeNode::Child& merged : frame.merged) {
      if (frame.key_lines.emplace(merged.key, merged.line).second) {
        frame.node.children.push_back(merged);
      }
    }
    EndNode();
  }

 private:
  struct Size {
    std::size_t nodes = 0;
    std::size_t bytes = 0;
  };
  struct AnchoredNode {
    std::shared_ptr<const TreeNode> node;
    Size size;
  };
  // A node whose end event has not arrived yet.
  struct Frame {
    TreeNode node;
    YAML::Mark mark;
    YAML::anchor_t anchor = YAML::NullAnchor;
    Size size_at_start;
    std::optional<TreeNode::Child> pending_entry{};  // A key whose value is not parsed yet.
    std::map<std::string, int> key_lines{};
    std::vector<TreeNode::Child> merged{};
  };

  [[noreturn]] void ThrowError(const YAML::Mark& mark, std::string cause) const {
    std::string path;
    for (const Frame& frame : stack_) {
      if (frame.pending_entry) path = BuildChildPath(path, frame.pending_entry->key);
    }
    throw ParseAborted({.line = mark.line + 1, .key = std::move(path), .cause = std::move(cause)});
  }

  void AddToTotalSize(const YAML::Mark& mark, Size size) {
    total_size_.nodes += size.nodes;
    total_size_.bytes += size.bytes;
    if (total_size_.nodes > kMaxNodes || total_size_.bytes > 4 * kMaxFileBytes) {
      ThrowError(mark, fmt::format("after alias expansion, the file exceeds the limit of {} "
                                   "keys and values or 4 MiB",
                                   kMaxNodes));
    }
  }

  void BeginNode(const YAML::Mark& mark, YAML::anchor_t anchor, TreeNode node) {
    if (stack_.size() > kMaxNestingDepth) {
      ThrowError(mark, fmt::format("nesting exceeds the limit of {} levels", kMaxNestingDepth));
    }
    const Size size_at_start = total_size_;
    AddToTotalSize(mark, {.nodes = 1, .bytes = node.text.size()});
    stack_.push_back(
        {.node = std::move(node), .mark = mark, .anchor = anchor, .size_at_start = size_at_start});
  }

  void EndNode() {
    Frame frame = std::move(stack_.back());
    stack_.pop_back();
    const auto node = std::make_shared<const TreeNode>(std::move(frame.node));
    if (frame.anchor != YAML::NullAnchor) {
      anchors_[frame.anchor] = {.node = node,
                                .size = {total_size_.nodes - frame.size_at_start.nodes,
                                         total_size_.bytes - frame.size_at_start.bytes}};
    }
    AttachToParent(frame.mark, node);
  }

  void AttachToParent(const YAML::Mark& mark, const std::shared_ptr<const TreeNode>& node) {
    if (stack_.empty()) {
      if (node->kind == TreeNode::Kind::kNull) return;
      if (root_->kind != TreeNode::Kind::kNull) {
        ThrowError(
            mark,
            "a second YAML document starts here; check the lines above, or give each service "
            "its own file");
      }
      root_ = node;
      return;
    }
    Frame& frame = stack_.back();
    if (frame.node.kind == TreeNode::Kind::kList) {
      frame.node.children.push_back({.key = "", .line = mark.line + 1, .value = node});
    } else if (!frame.pending_entry) {
      AcceptKey(frame, mark, *node);
    } else if (frame.pending_entry->key == "<<") {
      MergeMappings(frame, mark, *node);
      frame.pending_entry.reset();
    } else {
      frame.pending_entry->value = node;
      frame.node.children.push_back(*std::exchange(frame.pending_entry, std::nullopt));
    }
  }

  void AcceptKey(Frame& frame, const YAML::Mark& mark, const TreeNode& key) const {
    if (key.kind != TreeNode::Kind::kScalar) {
      ThrowError(
          mark,
          "a key must be a string; check for an unrendered {{ template }} or a missing quote");
    }
    frame.pending_entry = {
        .key = std::string(TrimWhitespace(key.text)), .line = mark.line + 1, .value = nullptr};
    const auto [first, is_inserted] =
        frame.key_lines.emplace(frame.pending_entry->key, mark.line + 1);
    if (!is_inserted) {
      ThrowError(mark,
                 fmt::format("duplicate key, first defined on line {}; remove one", first->second));
    }
  }

  void MergeMappings(Frame& frame, const YAML::Mark& mark, const TreeNode& value) const {
    const auto merge = [&](const TreeNode& map) {
      if (map.kind != TreeNode::Kind::kMap)
        ThrowError(mark, "<< takes a mapping, or a list of them");
      frame.merged.insert(frame.merged.end(), map.children.begin(), map.children.end());
    };
    if (value.kind != TreeNode::Kind::kList) {
      merge(value);
      return;
    }
    for (const TreeNode::Child& item : value.children) merge(*item.value);
  }

  std::shared_ptr<const TreeNode> root_ = std::make_shared<const TreeNode>();
  std::vector<Frame> stack_;
  std::map<YAML::anchor_t, AnchoredNode> anchors_;
  std::size_t alias_count_ = 0;
  Size total_size_;
  int document_start_ = -1;
};

// Returns a hint for a syntax error, based on the content of line `line_index`.
std::string_view GetSyntaxHint(std::string_view text, int line_index) {
  auto lines = text | std::views::split('\n') | std::views::drop(std::max(line_index, 0));
  if (lines.empty()) return "";
  const std::string_view line(lines.front().begin(), lines.front().end());
  if (line.substr(0, line.find_first_not_of(" \t")).contains('\t')) {
    return "; indent with spaces, not tabs";
  }
  const std::size_t reference = line.find("${");
  if (reference != std::string_view::npos && line.find_first_of("{[") < reference) {
    return R"(; inside { } or [ ], a reference needs quotes: "${NAME}")";
  }
  return "; check the indentation, colons and quotes here and on the line above";
}

}  // namespace

std::string BuildChildPath(std::string_view parent, std::string_view key) {
  const std::size_t end = std::min(key.find_first_of(":=@ "), key.size());
  return fmt::format("{}{}{}{}", parent, parent.empty() ? "" : ".",
                     ToPrintable(key.substr(0, end), 100), end < key.size() ? "..." : "");
}

std::expected<std::shared_ptr<const TreeNode>, ValidationError> ParseDocument(
    std::string_view text) {
  if (text.size() > kMaxFileBytes) {
    return std::unexpected(ValidationError{.key = "", .cause = "exceeds the limit of 1 MiB"});
  }
  std::string lines(text);
  // YAML allows CR alone as a line ending, but yaml-cpp does not.
  if (!lines.contains('\n')) std::ranges::replace(lines, '\r', '\n');
  std::istringstream stream(lines);
  TreeBuilder builder;
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const ParseAborted& aborted) {
    return std::unexpected(aborted.error);
  } catch (const YAML::Exception& error) {
    // In yaml-cpp's messages, the text after a colon quotes the file and may be a secret.
    return std::unexpected(
        ValidationError{.line = std::max(error.mark.line, 0) + 1,
                        .key = "",
                        .cause = fmt::format("not valid YAML: {}{}",
                                             ToPrintable(error.msg.substr(0, error.msg.find(':'))),
                                             GetSyntaxHint(lines, error.mark.line))});
  }
  return builder.root();
}

}  // namespace sidepost::config
