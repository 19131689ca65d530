#include "cli/commands.h"

namespace sidepost::cli {

void AddCommands(Command& root) {
  AddRunCommand(root);
  AddCheckCommand(root);
  AddDevCommand(root);
  AddMigrateCommand(root);
  AddAdoptCommand(root);
  AddStatusCommand(root);
  AddSearchCommand(root);
  AddShowCommand(root);
  AddDeadLettersCommand(root);
  AddReplayCommand(root);
  AddReplaysCommand(root);
  AddPauseAndResumeCommands(root);
  AddRetryAndRejectCommands(root);
  AddEraseCommand(root);
  AddSeekCommand(root);
  AddRetireCommand(root);
  AddConsoleCommand(root);
}

}  // namespace sidepost::cli
