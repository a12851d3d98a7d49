//! Lists, parsed as their bytes arrive.

use std::fmt;

use trimtab_store::wire::{Encoded, Format, Message};

use super::{
    Api, Error, Request, Result, Selection, formats,
    framing::{ListFramer, PageEnd},
    pages::Pages,
    stream::Stream,
};

/// How fresh a list must be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListFrom {
    /// Holds every write that finished before the list began.
    Now,
    /// At least as new as this resourceVersion, so the server may answer from its cache.
    AtLeast(String),
    /// As of this very resourceVersion. It is expired once the server has forgotten that.
    Exactly(String),
}

/// One snapshot of a [`Selection`], read object by object across its pages.
pub struct Listing {
    api: Api,
    selection: Selection,
    /// Chosen once, so that all pages are asked for alike.
    offered: Option<Message>,
    page: Page,
    state: State,
    pages: Pages,
}

enum State {
    Reading,
    BetweenPages,
    Complete,
    Failed(Error),
}

struct Page {
    stream: Stream,
    format: Format,
    framer: ListFramer,
}

#[doc(hidden)]
impl Api {
    /// Starts a list. Nothing is buffered but the object being read.
    pub async fn list(&self, selection: &Selection, from: ListFrom) -> Result<Listing> {
        let mut request = selection.page(self.options().page_size, "");
        let snapshot = match from {
            ListFrom::Now => None,
            ListFrom::AtLeast(version) => Some((version, "NotOlderThan")),
            ListFrom::Exactly(version) => Some((version, "Exact")),
        };
        if let Some((version, matching)) = snapshot {
            request = request
                .param("resourceVersion", version)
                .param("resourceVersionMatch", matching);
        }
        let offered = self.message(selection);
        Ok(Listing {
            page: Page::open(self, request, selection.metadata_only, offered).await?,
            api: self.clone(),
            selection: selection.clone(),
            offered,
            state: State::Reading,
            pages: Pages::default(),
        })
    }

    /// The resourceVersion that a list of the selection would have now. Empty if the kind has none.
    pub async fn current_version(&self, selection: &Selection) -> Result<String> {
        #[derive(serde::Deserialize)]
        struct List {
            metadata: PageEnd,
        }
        // Labels do not bear on rights or on the version, and would make the server search for a match.
        let mut selection = selection.clone();
        selection.selectors.labels.clear();
        let exchange = selection
            .page(1, "")
            .into_exchange(formats::accept(false, true, true))?;
        Ok(exchange
            .decoded::<List>(self)
            .await?
            .metadata
            .resource_version)
    }
}

impl Page {
    async fn open(
        api: &Api,
        request: Request,
        metadata_only: bool,
        offered: Option<Message>,
    ) -> Result<Self> {
        let mut exchange =
            request.into_exchange(formats::accept(offered.is_some(), metadata_only, true))?;
        let (head, body) = exchange.streamed(api).await?.into_parts();
        let format = formats::of_reply(&head.headers, offered, &exchange.call)?;
        Ok(Self {
            stream: Stream::new(exchange.call, body, api.options().silence),
            format,
            framer: ListFramer::new(format != Format::Json),
        })
    }
}

impl Listing {
    /// The next object, or `None` once the whole list has arrived. Cancel-safe.
    ///
    /// After an error the list is incomplete for good, and every call gives that error, unless it
    /// is [restarted](Self::restart).
    pub async fn next(&mut self) -> Result<Option<Encoded<'_>>> {
        match self.advance().await {
            Ok(found) => Ok(found.then(|| Encoded {
                format: self.page.format,
                bytes: self.page.stream.window.piece(),
            })),
            Err(error) => {
                self.state = State::Failed(error.clone());
                Err(error)
            }
        }
    }

    /// After `error`, begins again with the first object of a snapshot of now: when a page token
    /// has expired, the wire format has changed or a reply broke off. Any other error is returned,
    /// and so is the fourth.
    pub async fn restart(&mut self, error: Error) -> Result<()> {
        self.pages.restart(error)?;
        let new = self.api.list(&self.selection, ListFrom::Now).await?;
        (self.offered, self.page, self.state) = (new.offered, new.page, new.state);
        Ok(())
    }

    /// The version of the snapshot, once [`next`](Self::next) has given `None`. Empty if the kind has none.
    pub fn resource_version(&self) -> &str {
        &self.pages.last.resource_version
    }

    async fn advance(&mut self) -> Result<bool> {
        loop {
            match &self.state {
                State::Reading => {
                    let Page {
                        stream,
                        format,
                        framer,
                    } = &mut self.page;
                    if framer
                        .advance(&mut stream.window)
                        .map_err(|fault| stream.call.bad_reply(fault))?
                    {
                        if !self.pages.is_new() {
                            continue;
                        }
                        self.api.check(
                            &self.selection.resource.kind,
                            *format,
                            stream.window.piece(),
                        )?;
                        return Ok(true);
                    }
                    if !stream.fill(None).await? {
                        let end = framer
                            .finish()
                            .map_err(|fault| stream.call.bad_reply(fault))?;
                        self.state = if self.pages.turn(end, &stream.call)? {
                            State::BetweenPages
                        } else {
                            State::Complete
                        };
                    }
                }
                State::BetweenPages => {
                    let limit = self.api.options().page_size;
                    let request = Pages::request(&self.selection, limit, &self.pages.last);
                    let open = Page::open(
                        &self.api,
                        request,
                        self.selection.metadata_only,
                        self.offered,
                    );
                    // Boxed, or this rare step would set the size of the future made for every object.
                    self.page = Box::pin(open).await?;
                    self.state = State::Reading;
                }
                State::Complete => return Ok(false),
                State::Failed(error) => return Err(error.clone()),
            }
        }
    }
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listing({})", self.page.stream.call)
    }
}
