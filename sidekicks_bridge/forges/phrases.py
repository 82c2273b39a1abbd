"""What a thread is told when a forge fails."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class ForgePhrase(BasePhrase):
    """One line for each kind of failure."""

    BAD_TOKEN = (
        "⚠️ {forge} does not accept the bridge’s token. The operator should renew `token` under `forges`.",
        "⚠️ {forge} n’accepte pas le jeton de la passerelle. L’opérateur doit renouveler `token` sous `forges`.",
    )
    NO_RIGHT = (
        "⚠️ The bridge’s token lacks a right on {forge}: {detail}. The operator should grant it.",
        "⚠️ Il manque un droit au jeton de la passerelle sur {forge} : {detail}. L’opérateur doit l’accorder.",
    )
    NOT_FOUND = (
        "⚠️ {forge} has no {path}, or hides it from the bridge’s token. The operator should check the token’s access.",
        "⚠️ {forge} n’a pas de {path}, ou le cache au jeton de la passerelle. L’opérateur doit vérifier ses accès.",
    )
    RATE_LIMITED = (
        "⚠️ The rate limit of {forge} is used up for the next {time}.",
        "⚠️ La limite de requêtes de {forge} est atteinte pour encore {time}.",
    )
    UNAVAILABLE = ("⚠️ {forge} does not answer: {detail}.", "⚠️ {forge} ne répond pas : {detail}.")
    REFUSED = ("⚠️ {forge} refused: {detail}.", "⚠️ {forge} a refusé : {detail}.")
    UNEXPECTED = (
        "⚠️ {forge} gave an unexpected answer for {path}. The operator should check `type` and `url` under `forges`.",
        "⚠️ {forge} a donné une réponse inattendue pour {path}. L’opérateur doit vérifier `type` et `url` sous "
        "`forges`.",
    )
