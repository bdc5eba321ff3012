//! `sitemend bugs accept -i` asks about each offer, and then has all the answers carried out in one run.
//!
//! The questions are asked in this process, which holds no ledger meanwhile. So a sweep or a daemon can go on, and an
//! answer names the very address and links that were shown.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail};
use sitemend_audit::Site;
use sitemend_base::error::UserError;
use sitemend_base::wording::{count, printable, short_address};
use sitemend_heal::candidates::{CandidateOffer, LinkChoice, OfferDecision, OfferPreview};
use sitemend_report::candidates::write_question;

use super::accept::DialogueStep;
use super::keyboard::{Keyboard, Keystroke};
use super::ledger_request::LedgerCommand;
use super::{Exit, GlobalOptions, bugs, on_interrupt, services};

enum DialogueAnswer {
    /// `None` skips the offer.
    Choose(Option<LinkChoice>),
    Back,
    Quit,
    Interrupt,
}

enum Confirmation {
    Write,
    Back,
    Interrupt,
}

struct AcceptDialogue<'d> {
    offers: &'d [CandidateOffer],
    /// The answers so far, in the order of the offers.
    choices: Vec<Option<LinkChoice>>,
    /// Without it the questions have only titles and evidence.
    site: Option<Site>,
    address: String,
    screen: Box<dyn Write>,
}

pub(super) async fn run(args: bugs::Args, options: GlobalOptions) -> Result<Exit> {
    let screen = open_screen()?;
    options.check_output()?;
    let listed = LedgerCommand::Bugs(args.for_dialogue(DialogueStep::ListOffers)).output(options.clone()).await?;
    let offers: Vec<CandidateOffer> = serde_json::from_slice(&listed)?;
    let config = options.config()?;
    let address = config.url().to_string();
    // The site's secrets may be known to the daemon alone.
    let site = Site::open(config, services()).await.ok();
    let mut dialogue = AcceptDialogue { offers: &offers, choices: Vec::new(), site, address, screen };
    let stop = on_interrupt()?;
    let is_finished = stop.run_until_cancelled(dialogue.ask_all()).await.transpose()?.unwrap_or(false);
    let decided = offers.iter().zip(&dialogue.choices);
    let decisions: Vec<_> =
        decided.filter_map(|(offer, choice)| Some(OfferDecision::new(offer, choice.clone()?))).collect();
    if !is_finished {
        let cause = format!("interrupted, so {} above came to nothing", count(decisions.len(), "decision"));
        bail!(UserError::new(cause, "Nothing was written. To stop and keep your decisions, press q and then w."));
    }
    let undecided = offers.len() - decisions.len();
    dialogue.say(&match (offers.len(), undecided) {
        (0, _) => "No link has a candidate to decide on.\n".into(),
        (_, 0) => "\n".into(),
        _ => format!("\nLeft undecided: {}.\n", count(undecided, "cause")),
    });
    let carry_out = LedgerCommand::Bugs(args.for_dialogue(DialogueStep::CarryOut(decisions)));
    let exit = carry_out.run_or_send(options).await?;
    Ok(if undecided > 0 { exit.max(Exit::Findings) } else { exit })
}

/// Returns where the questions go: to stderr, so that the result can be piped, or else to stdout.
fn open_screen() -> Result<Box<dyn Write>> {
    match (io::stdin().is_terminal(), io::stderr().is_terminal(), io::stdout().is_terminal()) {
        (true, true, _) => Ok(Box::new(anstream::stderr())),
        (true, false, true) => Ok(Box::new(anstream::stdout())),
        _ => bail!(UserError::new(
            "-i needs a terminal to ask its questions on",
            "Without one, see the candidates with `sitemend bugs`, and accept them by id, by filter or with --all."
        )),
    }
}

impl AcceptDialogue<'_> {
    /// Returns false if the person has interrupted.
    async fn ask_all(&mut self) -> Result<bool> {
        let keyboard = Keyboard::open().context("cannot read single keys from this terminal")?;
        loop {
            if !self.ask_remaining(&keyboard).await {
                return Ok(false);
            }
            if self.choices.iter().all(Option::is_none) {
                return Ok(true);
            }
            match self.confirm(&keyboard).await {
                Confirmation::Write => return Ok(true),
                Confirmation::Interrupt => return Ok(false),
                Confirmation::Back if self.choices.len() == self.offers.len() => _ = self.choices.pop(),
                Confirmation::Back => {}
            }
        }
    }

    /// Asks until the last answer or `q`. Returns false if the person has interrupted.
    async fn ask_remaining(&mut self, keyboard: &Keyboard) -> bool {
        while let Some(offer) = self.offers.get(self.choices.len()) {
            let answer = self.ask(offer, keyboard).await;
            let said = match &answer {
                DialogueAnswer::Choose(Some(LinkChoice::Accept(url))) => {
                    &format!("accept {}", printable(short_address(url.as_str(), &self.address)))
                }
                DialogueAnswer::Choose(Some(LinkChoice::Remove)) => "remove the link, and keep its text",
                DialogueAnswer::Choose(Some(LinkChoice::Ignore)) => "ignore",
                DialogueAnswer::Choose(None) => "skip",
                DialogueAnswer::Back => "back",
                DialogueAnswer::Quit => "quit",
                DialogueAnswer::Interrupt => "",
            };
            self.say(&format!("{said}\n"));
            match answer {
                DialogueAnswer::Choose(choice) => self.choices.push(choice),
                DialogueAnswer::Back => _ = self.choices.pop(),
                DialogueAnswer::Quit => break,
                DialogueAnswer::Interrupt => return false,
            }
        }
        true
    }

    /// Shows the totals. Its key answers no other question, so one that is held down writes nothing.
    async fn confirm(&mut self, keyboard: &Keyboard) -> Confirmation {
        if keyboard.ignore_keys_during(async {}).await.is_none() {
            return Confirmation::Interrupt;
        }
        let (mut repointed, mut removed, mut ignored) = (0, 0, 0);
        for (offer, choice) in self.offers.iter().zip(&self.choices) {
            match choice {
                Some(LinkChoice::Accept(_)) => repointed += offer.links.len(),
                Some(LinkChoice::Remove) => removed += offer.links.len(),
                Some(LinkChoice::Ignore) => ignored += offer.links.len(),
                None => {}
            }
        }
        let totals = format!("{} to repoint, {removed} to remove, {ignored} to ignore", count(repointed, "link"));
        self.say(&format!("\nIn all: {totals}.\n[w]rite, [b]ack, Ctrl-C to write nothing? "));
        let (confirmation, said) = loop {
            match keyboard.next_key().await {
                Keystroke::Character('w') => break (Confirmation::Write, "write\n"),
                Keystroke::Character('b') => break (Confirmation::Back, "back\n"),
                Keystroke::Interrupt | Keystroke::EndOfInput => break (Confirmation::Interrupt, "\n"),
                _ => {}
            }
        };
        self.say(said);
        confirmation
    }

    async fn ask(&mut self, offer: &CandidateOffer, keyboard: &Keyboard) -> DialogueAnswer {
        let reading = async {
            match &self.site {
                Some(site) => OfferPreview::read(site, offer).await,
                None => OfferPreview::default(),
            }
        };
        let Some(preview) = keyboard.ignore_keys_during(Box::pin(reading)).await else {
            return DialogueAnswer::Interrupt;
        };
        let place = (self.choices.len() + 1, self.offers.len());
        let _ = write_question(offer, &preview, place, &self.address, &mut self.screen);
        self.say(&format!("{}? ", self.list_keys(offer)));
        loop {
            if let Some(answer) = self.answer_for(keyboard.next_key().await, offer) {
                return answer;
            }
        }
    }

    fn list_keys(&self, offer: &CandidateOffer) -> String {
        let accept = match offer.suggestions.candidates.len() {
            0 => None,
            1 => Some("[y] accept".into()),
            last => Some(format!("[1-{last}] accept, [y] the first")),
        };
        let keys = [
            accept.as_deref(),
            Some("[s]kip"),
            offer.is_removable.then_some("[r]emove"),
            Some("[i]gnore"),
            (!self.choices.is_empty()).then_some("[b]ack"),
            Some("[q]uit and write"),
        ];
        keys.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Returns `None` for a key that means nothing for this offer.
    fn answer_for(&self, key: Keystroke, offer: &CandidateOffer) -> Option<DialogueAnswer> {
        let accept = |index: usize| Some(LinkChoice::Accept(offer.suggestions.candidates.get(index)?.url.clone()));
        let choice = match key {
            Keystroke::Interrupt => return Some(DialogueAnswer::Interrupt),
            Keystroke::Character('q') | Keystroke::EndOfInput => return Some(DialogueAnswer::Quit),
            Keystroke::Character('b') if !self.choices.is_empty() => return Some(DialogueAnswer::Back),
            Keystroke::Character('s' | 'n') => None,
            Keystroke::Character('y') => Some(accept(0)?),
            Keystroke::Character(digit @ '1'..='9') => Some(accept(digit as usize - '1' as usize)?),
            Keystroke::Character('r') if offer.is_removable => Some(LinkChoice::Remove),
            Keystroke::Character('i') => Some(LinkChoice::Ignore),
            _ => return None,
        };
        Some(DialogueAnswer::Choose(choice))
    }

    /// A terminal that has gone away ends the input too, so a failure here needs no handling.
    fn say(&mut self, text: &str) {
        let _ = self.screen.write_all(text.as_bytes()).and_then(|()| self.screen.flush());
    }
}
