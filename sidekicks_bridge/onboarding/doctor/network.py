"""Proves that an agent's network is closed, and reports where its API keys are."""

import shutil

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.homes.keys import ModelAccess
from sidekicks_bridge.network.trial import NetworkNotClosed, prove_closed


async def check_network(launch: AgentLaunch, runtime: ConfinedRuntime, report: DoctorReport) -> None:
    try:
        await prove_closed(runtime)
    except NetworkNotClosed as error:
        report.fail(error.problem, "Set `autonomy: ask` for it, and report the problem.")
        return
    report.ok("Its network is closed: it reaches a marker port outside neither directly nor through the proxy.")
    path = runtime.variables.get("PATH") or launch.offered.get("PATH")
    for program, host in launch.known.downloads.items() if launch.known else ():
        if not shutil.which(program, path=path):
            report.note(
                f"{program} is not on its PATH, so it will ask to download that from {host}.", f"Install {program}."
            )


def report_keys(models: ModelAccess, report: DoctorReport) -> None:
    for name, host in models.kept.items():
        report.ok(f"The key in {name} stays in the bridge, which sends it to {host}.")
    for name, reason in models.given.items():
        report.note(f"Its commands can read the key in {name}: {reason}.")
