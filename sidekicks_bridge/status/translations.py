"""The page's words, and its way of writing figures, in English and French."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

_WORDS = {
    # The bridge
    "bridge.starting": ("Starting", "Démarrage"),
    "bridge.ready": ("Ready", "Prêt"),
    "bridge.disconnected": ("Not connected", "Non connecté"),
    "bridge.stopping": ("Stopping", "Arrêt en cours"),
    "connected": ("connected", "connecté"),
    "disconnected": ("not connected", "non connecté"),
    "up": ("up {time}", "lancé depuis {time}"),
    "updated": ("updated at {time} UTC", "mis à jour à {time} UTC"),
    "stale": (
        "The bridge does not answer. This is what it last said.",
        "La passerelle ne répond pas. Voici son dernier état connu.",
    ),
    # Headings
    "agents": ("Agents", "Agents"),
    "agents.running": ("Agents running", "Agents lancés"),
    "turns.running": ("Turns running", "Tours en cours"),
    "turns.waiting": ("Waiting", "En attente"),
    "turns.today": ("Turns today", "Tours du jour"),
    "approvals": ("Open approvals", "Demandes ouvertes"),
    "now": ("Running now", "En cours"),
    "line": ("Waiting line", "File d’attente"),
    "recent": ("Recent turns", "Derniers tours"),
    "usage": ("Usage", "Utilisation"),
    "usage.span": ("Turns a day, last {count} days, in UTC", "Tours par jour, {count} derniers jours, en UTC"),
    "turns": ("Turns", "Tours"),
    "sessions": ("Sessions", "Sessions"),
    "memory": ("Memory", "Mémoire"),
    "cost": ("Reported cost", "Coût déclaré"),
    "others": ("others", "autres"),
    "more": ("and {count} more", "et {count} de plus"),
    "no.agents": ("No agent is configured.", "Aucun agent n’est configuré."),
    "no.approvals": ("Nobody is being asked anything.", "Aucune demande n’attend de réponse."),
    "no.running": ("No agent is at work.", "Aucun agent ne travaille."),
    "no.waiting": ("Nobody is waiting.", "Personne n’attend."),
    "no.recent": ("No turns yet. Mention an agent in a room.", "Aucun tour. Mentionnez un agent dans un salon."),
    "no.usage": ("No turns in these days.", "Aucun tour sur cette période."),
    # Agents
    "agent.stopped": ("stopped", "arrêté"),
    "agent.starting": ("starting", "démarre"),
    "agent.idle": ("idle", "inactif"),
    "agent.busy": ("busy", "occupé"),
    "agent.stopping": ("stopping", "s’arrête"),
    # Turns
    "turn.running": ("working", "au travail"),
    "turn.asking": ("awaits an answer", "attend une réponse"),
    "turn.preparing": ("preparing", "en préparation"),
    "turn.thread": ("behind another turn", "après un autre tour"),
    "turn.slot": ("no free slot", "aucune place libre"),
    "turn.busy": ("agent busy", "agent occupé"),
    "turn.checkout": ("checkout in use", "dépôt occupé"),
    "turn.backoff": ("agent restarting", "l’agent redémarre"),
    "turn.done": ("done", "terminé"),
    "turn.steered": ("steered", "transmis"),
    "turn.failed": ("failed", "échec"),
    "turn.cancelled": ("cancelled", "annulé"),
    "turn.undelivered": ("undelivered", "non remis"),
    "turn.interrupted": ("interrupted", "interrompu"),
    "permission": ("permission", "autorisation"),
    "question": ("question", "question"),
    "direct": ("direct message", "message privé"),
    "thread": ("thread", "fil"),
    "ago": ("{time} ago", "il y a {time}"),
    "left": ("{time} left", "encore {time}"),
    "took": ("took {time}", "en {time}"),
    # Units
    "day": ("d", "j"),
    "megabytes": ("MB", "Mo"),
    "gigabytes": ("GB", "Go"),
    "date": ("{month} {day}", "{day} {month}"),
    "months": (
        "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
    ),
}
_FRENCH_DIGITS = str.maketrans({",": "\u202f", ".": ","})


@dataclass(frozen=True, slots=True)
class PageTranslator:
    """Looks up the page's words, and formats figures, in one language."""

    language: str

    def __call__(self, key: str, **values: object) -> str:
        return _WORDS[key][self.language == "fr"].format(**values)

    def number(self, value: float, decimals: int = 0) -> str:
        written = f"{value:,.{decimals}f}"
        return written.translate(_FRENCH_DIGITS) if self.language == "fr" else written

    def span(self, seconds: float, *, rough: bool = False) -> str:
        """Format a length of time in its two largest units or, if `rough`, in one."""
        rest = max(0, int(seconds))
        parts: list[str] = []
        for unit, size in ((self("day"), 86_400), ("h", 3600), ("min", 60), ("s", 1)):
            count, rest = divmod(rest, size)
            if count or parts:
                parts.append(f"{count} {unit}" if count else "")
        return " ".join(parts[: 1 if rough else 2]).strip() or "<1 s"

    def size(self, size: int | None) -> str:
        if size is None:
            return "–"
        if size < 999.5e6:
            return f"{self.number(size / 1e6)} {self('megabytes')}"
        return f"{self.number(size / 1e9, 1)} {self('gigabytes')}"

    def costs(self, costs: Mapping[str, float]) -> str:
        """Format the largest costs, never adding up currencies. An agent may name any number, of any length."""
        largest = sorted(costs.items(), key=lambda item: -item[1])
        amounts = [f"{self.number(cost, 2 if cost >= 0.01 else 4)} {name[:8]}".strip() for name, cost in largest[:3]]
        return " + ".join(amounts + ["…"] * (len(largest) > 3))

    def date(self, day: str) -> str:
        when = date.fromisoformat(day)
        return self("date", day=when.day, month=self("months").split()[when.month - 1])
