package provider

const mitigationDomains collection = "mitigation-domains"

var mitigationDomain = kind{
	name:       "mitigation_domain",
	about:      "The interval and virtual CPU speed that a group of guests shares. It needs an operator's token.",
	attributes: mitigationDomains.attributes(),
	create:     mitigationDomains.create,
	read:       mitigationDomains.read,
	delete:     mitigationDomains.delete,
}
