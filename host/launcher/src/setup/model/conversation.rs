//! A conversation that cannot outrun its budget: each request is sent only if its largest possible bill fits.

use prestage_model::{Error, Result};
use serde_json::Value;

use super::endpoint::{Endpoint, Refusal};
use super::wire::{Answer, Reply};

const MAX_REPLY_TOKENS: u64 = 8192;
/// Less would not hold a plan.
const MIN_REPLY_TOKENS: u64 = 256;
/// What a server adds to the text: for the use of tools, around each message, and for one screenshot.
const PREAMBLE_TOKENS: u64 = 1000;
const MESSAGE_TOKENS: u64 = 32;
const PICTURE_TOKENS: u64 = 4000;

pub struct Conversation {
    endpoint: Endpoint,
    system: &'static str,
    tools: Vec<(&'static str, &'static str, Value)>,
    budget: u64,
    messages: Vec<Value>,
    /// The most tokens that the next request can have. A token is at least a byte, and the server has counted the past.
    most_input: u64,
    limit_field: &'static str,
    takes_pictures: bool,
    /// The latest answers, if they hold a picture that the server has yet to accept, and their place in `messages`.
    with_picture: Option<(usize, Vec<Answer>)>,
}

fn weigh(messages: &[Value]) -> u64 {
    messages.iter().map(|message| message.to_string().len() as u64 + MESSAGE_TOKENS).sum()
}

impl Conversation {
    pub fn new(
        endpoint: Endpoint,
        system: &'static str,
        tools: Vec<(&'static str, &'static str, Value)>,
        budget: u64,
    ) -> Self {
        let most_input = PREAMBLE_TOKENS + weigh(&[endpoint.api.request(&endpoint.model, system, &tools, &[])]);
        let (messages, limit_field) = (Vec::new(), "max_tokens");
        Self {
            endpoint,
            system,
            tools,
            budget,
            messages,
            most_input,
            limit_field,
            takes_pictures: true,
            with_picture: None,
        }
    }

    pub fn say(&mut self, text: &str) {
        let message = [self.endpoint.api.user(text)];
        self.most_input += weigh(&message);
        self.messages.extend(message);
    }

    pub fn answer(&mut self, answers: Vec<Answer>) {
        if answers.is_empty() {
            return;
        }
        let (api, place) = (self.endpoint.api, self.messages.len());
        let pictures = answers.iter().filter(|answer| self.takes_pictures && answer.png.is_some()).count() as u64;
        self.most_input += weigh(&api.answers(&answers, false)) + pictures * PICTURE_TOKENS;
        self.messages.extend(api.answers(&answers, self.takes_pictures));
        self.with_picture = (pictures > 0).then_some((place, answers));
    }

    /// Adds the bill to `spent`. Where the server does not give one, the largest possible is taken.
    pub async fn reply(&mut self, spent: &mut u64) -> Result<Reply> {
        let (api, budget) = (self.endpoint.api, self.budget);
        let most_output = budget.saturating_sub(*spent).saturating_sub(self.most_input).min(MAX_REPLY_TOKENS);
        if most_output < MIN_REPLY_TOKENS {
            let message = format!("the model has used {spent} of its {budget} tokens, and the next turn might not fit");
            return Err(Error::new("setup.budget", message).hint("give it more with --budget"));
        }
        let most = self.most_input + most_output;
        let answer = loop {
            let mut body = api.request(&self.endpoint.model, self.system, &self.tools, &self.messages);
            body[self.limit_field] = most_output.into();
            match self.endpoint.post(&body).await {
                Ok(answer) => break answer,
                Err(Refusal::Lost(error)) => {
                    *spent += most;
                    return Err(error);
                }
                // OpenAI's reasoning models insist on a name that other servers would ignore.
                Err(Refusal::Free(error))
                    if self.limit_field == "max_tokens" && error.message.contains("max_completion_tokens") =>
                {
                    self.limit_field = "max_completion_tokens";
                }
                Err(Refusal::Free(error)) => {
                    let (place, answers) = self.with_picture.take().ok_or(error)?;
                    self.messages.splice(place.., api.answers(&answers, false));
                    self.takes_pictures = false;
                }
            }
        };
        self.with_picture = None;
        let reply = api.reply(&answer);
        let tokens = reply.as_ref().and_then(|reply| reply.tokens).filter(|tokens| *tokens > 0).unwrap_or(most);
        *spent = spent.saturating_add(tokens);
        let strange = || Error::new("setup.model", format!("{} did not answer as its API should", self.endpoint));
        let reply = reply.ok_or_else(strange)?;
        self.most_input = tokens.saturating_add(weigh(reply.message.as_slice()));
        self.messages.extend(reply.message.clone());
        Ok(reply)
    }
}
