// Reports trouble to the user, both on stderr and inside the traces.
#pragma once

#include <string>

#include "core/event.h"

namespace collector {

// Prints the message and notes it in every trace that is being written. A message that was given
// before is left out, until `forget_warnings` is called.
void warn(const std::string& message);

// Sets the event's data. Data that passes the format's limit is cut, with a warning.
void set_data_or_warn(Event& event, std::string_view bytes);

// The caller must hold the Lock for the functions below.

// Notes the message in every trace without printing it. Returns false if it was given before.
bool note_in_outputs(const std::string& message);

// Lets every message be given once more, so that a new output gets it too.
void forget_warnings();

}  // namespace collector
