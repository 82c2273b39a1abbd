"""What the bridge says about voice notes."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class VoicePhrase(BasePhrase):
    """A transcript, and the reasons why there is none."""

    TRANSCRIPT = ("🎙️ {who} said:\n{words}", "🎙️ {who} a dit :\n{words}")
    NOT_SET_UP = (
        "🎙️ Voice notes are not transcribed here, so the agent gets only the audio file. The operator can install the "
        "`voice` extra, and add `voice` to `bridge.yaml`.",
        "🎙️ Les notes vocales ne sont pas transcrites ici : l’agent ne reçoit que le fichier audio. L’opérateur peut "
        "installer l’extra `voice`, et ajouter `voice` à `bridge.yaml`.",
    )
    TOO_LONG = (
        "🎙️ Not transcribed: a voice note may last at most {time}. Send a shorter one.",
        "🎙️ Non transcrit : une note vocale peut durer au plus {time}. Envoyez-en une plus courte.",
    )
    UNREADABLE = (
        "🎙️ Not transcribed: the file is damaged, or is no audio format that can be read.",
        "🎙️ Non transcrit : le fichier est abîmé, ou son format audio ne peut pas être lu.",
    )
    NO_WORDS = ("🎙️ No words were heard in the voice note.", "🎙️ Aucun mot n’a été entendu dans la note vocale.")
    TOO_MANY = (
        "🎙️ Not transcribed: {limit} of your voice notes are already waiting. Send it again afterwards.",
        "🎙️ Non transcrit : {limit} de vos notes vocales attendent déjà. Renvoyez-la ensuite.",
    )
    FAILED = (
        "🎙️ The voice note could not be transcribed; the bridge’s log says why. Send it again, or type it.",
        "🎙️ La note vocale n’a pas pu être transcrite ; le journal de la passerelle dit pourquoi. Renvoyez-la, ou "
        "écrivez votre message.",
    )
