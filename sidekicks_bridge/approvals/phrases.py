"""What the bridge says about plans, hosts, lasting approvals and late answers."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class RequestPhrase(BasePhrase):
    """The texts of requests, beside the common ones in `Phrase`."""

    PLAN = ("📋 **{agent}** proposes a plan:", "📋 **{agent}** propose un plan :")
    PLAN_TITLE = ("The plan", "Le plan")
    HOST = ("🌐 **{agent}** wants to reach {host}", "🌐 **{agent}** veut joindre {host}")
    ON_BRANCH = ("In {folder}, on branch {branch}.", "Dans {folder}, sur la branche {branch}.")
    APPROVE_THREAD = ("Approve for this thread", "Approuver pour ce fil")
    APPROVED_THREAD = ("✅ Approved by {who}, for this thread.", "✅ Approuvé par {who}, pour ce fil.")
    APPROVE_ALWAYS = ("Always (admins)", "Toujours (admins)")
    APPROVED_ALWAYS = ("✅ Approved by {who}, for good.", "✅ Approuvé par {who}, pour de bon.")
    CAN_BE_LATE = (
        "⏸️ Not answered in time. `!approve` still allows it, and the agent goes on.",
        "⏸️ Sans réponse à temps. `!approve` l’autorise encore, et l’agent reprend.",
    )
    WHICH_CARD = (
        "Several requests can be answered: {titles}. React to the one that you mean, or name its agent first.",
        "Plusieurs demandes attendent : {titles}. Réagissez à celle que vous visez, ou nommez d’abord son agent.",
    )
    PAUSED = (
        "⏸️ Paused: nobody answered the request. `!approve` goes on from there.",
        "⏸️ En pause : personne n’a répondu à la demande. `!approve` reprend de là.",
    )
