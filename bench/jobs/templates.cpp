// The g++ job: a file whose compile time goes into instantiating and optimising templates.
#include <algorithm>
#include <functional>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

template <int N> struct Key {
    int value;
    bool operator<(const Key &other) const
    {
        return value < other.value;
    }
};

template <int N> std::string describe(const std::vector<std::string> &words)
{
    std::map<Key<N>, std::variant<int, std::string, std::vector<Key<N>>>> table;
    std::unordered_map<std::string, std::function<int(Key<N>)>> actions;
    std::vector<Key<N>> keys;
    for (const std::string &word : words) {
        keys.push_back({static_cast<int>(word.size())});
        table[keys.back()] = word;
        actions[word] = [word](Key<N> key) { return key.value + word.size(); };
    }
    std::stable_sort(keys.begin(), keys.end());
    std::ostringstream out;
    for (const Key<N> &key : keys)
        out << table[key].index() << actions[words.front()](key);
    return out.str();
}

template <int... N>
std::string describe_all(const std::vector<std::string> &words, std::integer_sequence<int, N...>)
{
    return (describe<N>(words) + ...);
}

bool matches(const std::vector<std::string> &words, const std::string &pattern)
{
    return std::regex_search(describe_all(words, std::make_integer_sequence<int, 8>()),
                             std::regex(pattern));
}
