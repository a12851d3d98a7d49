//! The objects that make an API server call the webhooks.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::admissionregistration::v1::{
        MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhook,
        ValidatingWebhookConfiguration, WebhookClientConfig,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1 as extensions,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{CONVERSION_PATH, Error, Hook, Stage, Webhooks};

/// What an API server needs to call a set of [`Webhooks`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Manifests {
    /// Registers the mutating webhooks, if there are any.
    pub mutating: Option<MutatingWebhookConfiguration>,
    /// Registers the validating webhooks, if there are any.
    pub validating: Option<ValidatingWebhookConfiguration>,
    /// The `spec.conversion` of each converted CustomResourceDefinition, by its name.
    pub conversions: BTreeMap<String, extensions::CustomResourceConversion>,
}

impl Webhooks {
    /// Describes these webhooks as served at `server`, a URL or a Service to which each path is
    /// added. Both configurations are called `name`.
    pub fn manifests(&self, name: &str, server: &WebhookClientConfig) -> Result<Manifests, Error> {
        self.check()?;
        if server.url.is_some() == server.service.is_some() {
            return Err(Error::ClientConfig);
        }
        let metadata = || ObjectMeta {
            name: Some(name.to_owned()),
            ..ObjectMeta::default()
        };
        let (mut mutators, mut validators) = (Vec::new(), Vec::new());
        for hook in &self.hooks {
            match hook.stage {
                Stage::Mutating => mutators.push(mutating(hook, server)),
                Stage::Validating => validators.push(validating(hook, server)),
            }
        }
        let definitions = self.converters.iter().map(|one| one.definition.clone());
        Ok(Manifests {
            mutating: (!mutators.is_empty()).then(|| MutatingWebhookConfiguration {
                metadata: metadata(),
                webhooks: Some(mutators),
            }),
            validating: (!validators.is_empty()).then(|| ValidatingWebhookConfiguration {
                metadata: metadata(),
                webhooks: Some(validators),
            }),
            conversions: definitions.map(|name| (name, conversion(server))).collect(),
        })
    }
}

fn validating(hook: &Hook, server: &WebhookClientConfig) -> ValidatingWebhook {
    let operations = hook.operations.iter();
    let operations: Vec<_> = operations
        .map(|one| format!("{one:?}").to_uppercase())
        .collect();
    let rules = hook.rules.iter().map(|rule| RuleWithOperations {
        operations: Some(operations.clone()),
        ..rule.clone()
    });
    let failure_policy = if hook.ignores_failures {
        "Ignore"
    } else {
        "Fail"
    };
    ValidatingWebhook {
        name: format!("{}.trimtab.local", hook.path[1..].replace('/', ".")),
        admission_review_versions: vec!["v1".to_owned()],
        client_config: at_path(server, &hook.path),
        failure_policy: Some(failure_policy.to_owned()),
        match_conditions: Some(hook.match_conditions.clone()).filter(|all| !all.is_empty()),
        match_policy: None,
        namespace_selector: hook.namespace_selector.clone(),
        object_selector: hook.object_selector.clone(),
        rules: Some(rules.collect()),
        // A handler's client may write, but only dry runs during a dry run.
        side_effects: "NoneOnDryRun".to_owned(),
        timeout_seconds: hook.timeout.as_secs().try_into().ok(),
    }
}

fn mutating(hook: &Hook, server: &WebhookClientConfig) -> MutatingWebhook {
    let common = validating(hook, server);
    MutatingWebhook {
        name: common.name,
        admission_review_versions: common.admission_review_versions,
        client_config: common.client_config,
        failure_policy: common.failure_policy,
        match_conditions: common.match_conditions,
        match_policy: common.match_policy,
        namespace_selector: common.namespace_selector,
        object_selector: common.object_selector,
        reinvocation_policy: hook.is_reinvoked.then(|| "IfNeeded".to_owned()),
        rules: common.rules,
        side_effects: common.side_effects,
        timeout_seconds: common.timeout_seconds,
    }
}

fn conversion(server: &WebhookClientConfig) -> extensions::CustomResourceConversion {
    let config = at_path(server, CONVERSION_PATH);
    let service = config.service.map(|service| extensions::ServiceReference {
        name: service.name,
        namespace: service.namespace,
        path: service.path,
        port: service.port,
    });
    extensions::CustomResourceConversion {
        strategy: "Webhook".to_owned(),
        webhook: Some(extensions::WebhookConversion {
            client_config: Some(extensions::WebhookClientConfig {
                ca_bundle: config.ca_bundle,
                service,
                url: config.url,
            }),
            conversion_review_versions: vec!["v1".to_owned()],
        }),
    }
}

fn at_path(server: &WebhookClientConfig, path: &str) -> WebhookClientConfig {
    let join = |base: &str| format!("{}{path}", base.trim_end_matches('/'));
    let mut config = server.clone();
    config.url = config.url.as_deref().map(join);
    if let Some(service) = &mut config.service {
        service.path = Some(join(service.path.as_deref().unwrap_or_default()));
    }
    config
}
