// Compiles a pattern to a Bimachine. A lookahead state is the set of the pattern's character nodes
// from which a match can be completed. A forward state is a position in the pattern.

#include <optional>

#include "text/regex/scanner/bimachine.h"

namespace tokenmill {
namespace {

using Label = Bimachine::Label;

// An NFA from Thompson's construction, with prioritized forks. Every cycle consumes a character.
class NfaProgram {
 public:
  enum class Op : std::uint8_t { kMatch, kChar, kFork, kLookahead, kNegativeLookahead };
  struct Node {
    Op op;
    std::size_t next = 0;
    // The branch that a fork prefers to `next`, or the subpattern that a lookahead tests.
    std::size_t inner = 0;
    const CharSet* chars = nullptr;
  };
  static constexpr std::size_t kMatch = 0;

  explicit NfaProgram(const RegexNode& ast) : nodes_{{Op::kMatch}}, start_(emit(ast, kMatch)) {}

  [[nodiscard]] const std::vector<Node>& get_nodes() const { return nodes_; }
  [[nodiscard]] std::size_t get_start() const { return start_; }

  // Given the live character nodes `chars`, returns for every node whether it is live, which means
  // that a match can be completed from it.
  [[nodiscard]] std::vector<bool> compute_closure(const std::vector<std::size_t>& chars) const {
    std::vector<bool> live(nodes_.size());
    for (const std::size_t node : chars) live[node] = true;
    std::vector<bool> is_resolved(nodes_.size());
    for (std::size_t node = 0; node < nodes_.size(); ++node)
      resolve_liveness(node, live, is_resolved);
    return live;
  }

  // Returns the character node, or kMatch, that a backtracking engine would reach from the live
  // `node`.
  [[nodiscard]] std::size_t follow(std::size_t node, const std::vector<bool>& live) const {
    while (node != kMatch && nodes_[node].op != Op::kChar) {
      const Node& current = nodes_[node];
      node = current.op == Op::kFork && live[current.inner] ? current.inner : current.next;
    }
    return node;
  }

 private:
  std::size_t add(Node node) {
    constexpr std::size_t kMaxNodeCount = 2048;
    if (nodes_.size() == kMaxNodeCount) throw TooManyStates();
    nodes_.push_back(node);
    return nodes_.size() - 1;
  }

  // Adds the nodes that match `ast` and then continue at the node `next`. Returns their entry node.
  std::size_t emit(const RegexNode& ast, std::size_t next) {
    using Kind = RegexNode::Kind;
    const auto& children = ast.children;
    switch (ast.kind) {
      case Kind::kChar:
        return add({.op = Op::kChar, .next = next, .chars = &ast.chars});
      case Kind::kLookahead:
        return add({Op::kLookahead, next, emit(children[0], kMatch)});
      case Kind::kNegativeLookahead:
        return add({Op::kNegativeLookahead, next, emit(children[0], kMatch)});
      case Kind::kRepeat:
        return emit_repeat(ast, next);
      case Kind::kSequence:
        for (auto child = children.rbegin(); child != children.rend(); ++child)
          next = emit(*child, next);
        return next;
      case Kind::kAlternation:
        break;
    }
    std::size_t entry = emit(children.back(), next);
    for (auto child = children.rbegin() + 1; child != children.rend(); ++child) {
      entry = add({Op::kFork, entry, emit(*child, next)});
    }
    return entry;
  }

  std::size_t emit_repeat(const RegexNode& ast, std::size_t next) {
    const RegexNode& body = ast.children[0];
    std::size_t entry = next;
    if (ast.max_count == RegexNode::kUnbounded) {
      entry = add({Op::kFork, next});
      const std::size_t loop_body = emit(body, entry);
      nodes_[entry].inner = loop_body;
    } else {
      for (auto count = ast.min_count; count < ast.max_count; ++count) {
        entry = add({Op::kFork, next, emit(body, entry)});
      }
    }
    for (std::uint32_t count = 0; count < ast.min_count; ++count) entry = emit(body, entry);
    return entry;
  }

  bool resolve_liveness(std::size_t node, std::vector<bool>& live,
                        std::vector<bool>& is_resolved) const {
    const Node& current = nodes_[node];
    if (is_resolved[node] || current.op == Op::kChar) return live[node];
    is_resolved[node] = true;
    if (current.op == Op::kMatch) return live[node] = true;
    const bool inner = resolve_liveness(current.inner, live, is_resolved);
    const bool next = resolve_liveness(current.next, live, is_resolved);
    return live[node] = current.op == Op::kFork ? inner || next
                                                : next && inner == (current.op == Op::kLookahead);
  }

  std::vector<Node> nodes_;
  std::size_t start_;
};

// The forward automaton's positions that are not NFA nodes: the start of the text, and inside a gap
// between matches.
constexpr std::size_t kAtStart = SIZE_MAX;
constexpr std::size_t kInGap = SIZE_MAX - 1;

// Consumes one character at `position`, and returns the next position and the character's label.
// `live` tells for each NFA node whether a match can be completed from it at that character.
std::pair<std::size_t, Label> advance_nfa_position(DelimiterPolicy delimiter_policy,
                                                   const NfaProgram& program, std::size_t position,
                                                   const std::vector<bool>& live) {
  const auto get_continuation_label = [&](bool is_match) {
    return delimiter_policy.should_drop(is_match) ? Label::kDropped : Label::kContinues;
  };
  const bool in_match = position != kAtStart && position != kInGap;
  if (in_match && live[position]) {
    const std::size_t node = program.follow(position, live);
    if (node != NfaProgram::kMatch)
      return {program.get_nodes()[node].next, get_continuation_label(/*is_match=*/true)};
  }
  const bool is_match = live[program.get_start()];
  const std::size_t next =
      is_match ? program.get_nodes()[program.follow(program.get_start(), live)].next : kInGap;
  const bool is_joined = (position == kInGap && !is_match) ||
                         (position != kAtStart && delimiter_policy.should_join(in_match, is_match));
  return {next, is_joined || delimiter_policy.should_drop(is_match)
                    ? get_continuation_label(is_match)
                    : Label::kBegins};
}

}  // namespace

Bimachine Bimachine::compile(const RegexNode& pattern, DelimiterPolicy delimiter_policy,
                             const Alphabet& alphabet) {
  const NfaProgram program(pattern);
  const auto& nodes = program.get_nodes();

  std::vector<std::vector<std::size_t>> nodes_by_class(alphabet.size());
  for (std::size_t char_class = 0; char_class < alphabet.size(); ++char_class) {
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      if (nodes[node].chars != nullptr &&
          nodes[node].chars->contains(alphabet.get_representative(char_class)))
        nodes_by_class[char_class].push_back(node);
    }
  }

  Bimachine machine;
  // kBoundaryState lists the match node, to distinguish it from a lookahead state with no live
  // nodes.
  StateNumbering<std::vector<std::size_t>> lookahead_states;
  lookahead_states({NfaProgram::kMatch});
  std::vector<std::vector<bool>> live;
  for (std::size_t next_lookahead_state = 0; next_lookahead_state < lookahead_states.size();
       ++next_lookahead_state) {
    live.push_back(program.compute_closure(lookahead_states[next_lookahead_state]));
    auto& row = machine.backward.emplace_back();
    for (std::vector<std::size_t> chars : nodes_by_class) {
      std::erase_if(
          chars, [&](std::size_t node) { return !live[next_lookahead_state][nodes[node].next]; });
      row.push_back(lookahead_states(chars));
    }
  }

  StateNumbering<std::size_t> positions;
  positions(kAtStart);
  machine.forward.resize(lookahead_states.size());
  for (std::size_t state = 0; state < positions.size(); ++state) {
    machine.forward[kBoundaryState].push_back({kBoundaryState, Label::kEndOfText});
    for (std::size_t lookahead_state = 1; lookahead_state < lookahead_states.size();
         ++lookahead_state) {
      const auto [position, label] =
          advance_nfa_position(delimiter_policy, program, positions[state], live[lookahead_state]);
      machine.forward[lookahead_state].push_back({positions(position), label});
    }
  }
  return machine.to_minimal();
}

}  // namespace tokenmill
