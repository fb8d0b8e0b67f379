// Decides which domains are recorded, from patterns and from SEA's filter file.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace collector {

class DomainFilter {
 public:
  DomainFilter(std::vector<std::string> include, std::vector<std::string> exclude)
      : include_(std::move(include)), exclude_(std::move(exclude)) {}

  // Reads the filter file, and returns what is wrong with it or an empty text. A file that does not
  // exist switches nothing off.
  std::string load(const std::string& path);

  // `domain` must end in NUL.
  bool accepts(std::string_view domain) const;

  // Adds to the file the domains that it lacks, so that the user can switch them off there. Returns
  // what went wrong, or an empty text.
  std::string write_back(const std::vector<std::string_view>& domains) const;

 private:
  std::vector<std::string> include_, exclude_;
  std::string path_;
  std::map<std::string, bool, std::less<>> enabled_;
};

}  // namespace collector
