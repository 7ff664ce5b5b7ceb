//! Asks CloudFormation for a stack's URL and tables.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use aws_smithy_xml::decode::{Document, ScopedDecoder, try_data};
use runtime::aws::SignedClient;

const HEADERS: [(&str, &str); 1] = [("content-type", "application/x-www-form-urlencoded")];

/// A stack that template.yaml made.
pub struct Stack {
    pub name: String,
    pub url: String,
    pub table_prefix: String,
}

/// The result of looking for a stack.
pub enum Lookup {
    Found(Stack),
    /// No usable stack was found, for the given reason.
    NotFound(String),
}

/// The parts of a reply to DescribeStacks that matter here.
#[derive(Default)]
struct Description {
    status: String,
    outputs: BTreeMap<String, String>,
    parameters: BTreeMap<String, String>,
    /// The error message, if the request was refused.
    message: String,
}

/// Looks for the stack. Fails only if the stack is still being created, because it may be about to
/// create the tables.
pub async fn look_up(cloudformation: &SignedClient, name: &str) -> Result<Lookup> {
    let place = format!("`{name}` in {}", cloudformation.region);
    let mut found = match describe(cloudformation, name).await {
        Ok(Some(found)) => found,
        Ok(None) => return Ok(Lookup::NotFound(format!("there is no stack {place}"))),
        Err(cause) => {
            return Ok(Lookup::NotFound(format!(
                "the stack {place} cannot be looked up: {cause:#}"
            )));
        }
    };
    if found.status == "CREATE_IN_PROGRESS" {
        bail!(
            "nothing was changed: the stack {place} is still being created; run this again once it is complete"
        );
    }
    // A stack of release 0.1.0 has the prefix only as a parameter.
    let table_prefix = found
        .outputs
        .remove("TablePrefix")
        .or(found.parameters.remove("TablePrefix"));
    Ok(match found.outputs.remove("Url").zip(table_prefix) {
        Some((url, table_prefix)) => Lookup::Found(Stack {
            name: name.to_owned(),
            url,
            table_prefix,
        }),
        None => Lookup::NotFound(format!(
            "the stack {place} is {}, and lacks the outputs Url and TablePrefix",
            found.status
        )),
    })
}

async fn describe(cloudformation: &SignedClient, name: &str) -> Result<Option<Description>> {
    let form = form_urlencoded::Serializer::new(String::new())
        .extend_pairs([
            ("Action", "DescribeStacks"),
            ("Version", "2010-05-15"),
            ("StackName", name),
        ])
        .finish();
    let reply = cloudformation
        .post("/", &HEADERS, form)
        .await
        .map_err(|cause| anyhow!(cause))?;
    let found = Description::parse(&String::from_utf8_lossy(&reply.body));
    if reply.status == 200 {
        return found.map(Some).context("the reply is not CloudFormation's");
    }
    let message = found.unwrap_or_default().message;
    if reply.status == 400 && message.contains("does not exist") {
        return Ok(None);
    }
    bail!(
        "{}",
        format!("the answer was {} {message}", reply.status).trim_end()
    )
}

impl Description {
    fn parse(xml: &str) -> Result<Self> {
        let mut description = Self::default();
        description.read(&mut Document::new(xml).root_element()?)?;
        Ok(description)
    }

    fn read(&mut self, element: &mut ScopedDecoder<'_, '_>) -> Result<()> {
        while let Some(mut child) = element.next_tag() {
            let name = child.start_el().local().to_owned();
            match name.as_str() {
                "DescribeStacksResult" | "Stacks" | "member" | "Error" => self.read(&mut child)?,
                "StackStatus" => self.status = try_data(&mut child)?.into_owned(),
                "Message" => self.message = try_data(&mut child)?.into_owned(),
                "Outputs" => self.outputs = read_pairs(&mut child, "OutputKey", "OutputValue")?,
                "Parameters" => {
                    self.parameters = read_pairs(&mut child, "ParameterKey", "ParameterValue")?
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Reads an XML list whose members each hold a key in `key_tag` and a value in `value_tag`.
fn read_pairs(
    list: &mut ScopedDecoder<'_, '_>,
    key_tag: &str,
    value_tag: &str,
) -> Result<BTreeMap<String, String>> {
    let mut pairs = BTreeMap::new();
    while let Some(mut member) = list.next_tag() {
        let mut key = String::new();
        let mut value = String::new();
        while let Some(mut field) = member.next_tag() {
            if field.start_el().matches(key_tag) {
                key = try_data(&mut field)?.into_owned();
            } else if field.start_el().matches(value_tag) {
                value = try_data(&mut field)?.into_owned();
            }
        }
        pairs.insert(key, value);
    }
    Ok(pairs)
}
