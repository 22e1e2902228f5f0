apiVersion: v2
name: verifyonce
description: Verifies identities at a paid vendor, and pays once for each identity.
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.30.0-0" # For the sleep action of preStop.
