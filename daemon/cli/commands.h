#pragma once

#include "cli/command.h"

namespace sidepost::cli {

// Adds every command, in the order of the help text.
void AddCommands(Command& root);

// Each is defined in the source file named after the command.
void AddAdoptCommand(Command& root);
void AddCheckCommand(Command& root);
void AddConsoleCommand(Command& root);
void AddDeadLettersCommand(Command& root);
void AddDevCommand(Command& root);
void AddEraseCommand(Command& root);
void AddMigrateCommand(Command& root);
void AddPauseAndResumeCommands(Command& root);
void AddReplayCommand(Command& root);
void AddReplaysCommand(Command& root);
void AddRetireCommand(Command& root);
void AddRetryAndRejectCommands(Command& root);
void AddRunCommand(Command& root);
void AddSearchCommand(Command& root);
void AddSeekCommand(Command& root);
void AddShowCommand(Command& root);
void AddStatusCommand(Command& root);

}  // namespace sidepost::cli
