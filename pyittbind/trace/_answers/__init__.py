"""Says why a job is slow or hung. docs/answers.md has the rules in words."""
