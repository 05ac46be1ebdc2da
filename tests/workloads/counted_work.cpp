// Counts words and sorts them, a given number of times. Usage: counted_work ROUNDS
#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  size_t sum = 0;
  unsigned long seed = 1;
  for (int round = argc > 1 ? std::atoi(argv[1]) : 1; round > 0; --round) {
    std::vector<std::string> words;
    words.reserve(5000);
    for (int word = 0; word < 5000; ++word)
      words.push_back("a word that is number " + std::to_string((seed = seed * 6364136223846793005 + 1) >> 53));
    std::map<std::string, int> counts;
    for (const std::string& word : words) ++counts[word];
    std::ranges::sort(words);
    sum += counts.size() + words.front().size();
  }
  return sum == 0 ? 1 : 0;
}
