// The example that `./dev demo` profiles: it makes up a text, then finds its commonest words in a wasteful way.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <regex>
#include <string>
#include <vector>

namespace text {

[[gnu::noinline]] std::string make_up(size_t words) {
  std::mt19937 random(1);
  std::geometric_distribution<int> letter(0.3);
  std::string text;
  for (size_t word = 0; word < words; ++word) {
    for (size_t length = 2 + random() % 5; length > 0; --length) text += static_cast<char>('a' + letter(random) % 26);
    text += ' ';
  }
  return text;
}

[[gnu::noinline]] std::vector<std::string> split(const std::string& text) {
  const std::regex word("[a-z]+");
  return {std::sregex_token_iterator(text.begin(), text.end(), word), std::sregex_token_iterator()};
}

[[gnu::noinline]] std::vector<std::pair<int, std::string>> rank(const std::vector<std::string>& words) {
  std::map<std::string, int> counts;
  for (const std::string& word : words) ++counts[word];
  std::vector<std::pair<int, std::string>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [word, count] : counts) ranked.emplace_back(count, word);
  std::sort(ranked.rbegin(), ranked.rend());
  return ranked;
}

}  // namespace text

int main() {
  const auto ranked = text::rank(text::split(text::make_up(1'500'000)));
  std::printf("the commonest of %zu words is '%s'\n", ranked.size(), ranked.front().second.c_str());
}
