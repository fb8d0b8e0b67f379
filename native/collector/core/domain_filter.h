// Which domains are recorded: patterns, and SEA's filter file.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace collector {

class DomainFilter {
 public:
  DomainFilter(std::vector<std::string> include, std::vector<std::string> exclude)
      : include_(std::move(include)), exclude_(std::move(exclude)) {}

  // Returns what is wrong with the file, if anything. A missing file disables nothing.
  std::string load(const std::string& path);

  // `domain` must end in NUL.
  bool accepts(std::string_view domain) const;

  // Adds the domains that the file lacks, for the user to switch off. Returns what went wrong.
  std::string write_back(const std::vector<std::string_view>& domains) const;

 private:
  std::vector<std::string> include_, exclude_;
  std::string path_;
  std::map<std::string, bool, std::less<>> enabled_;
};

}  // namespace collector
