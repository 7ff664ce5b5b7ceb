// The URLs of the console's own pages.

/** @param {string} domain */
export const domainHref = (domain) => `#/d/${domain}`;

/** @param {string} domain */
export const thingsHref = (domain) => `${domainHref(domain)}/things`;

/**
 * @param {string} domain
 * @param {string} thing
 */
export const thingHref = (domain, thing) => `${thingsHref(domain)}/${thing}`;

/**
 * @param {string} domain
 * @param {string} name
 */
export const dashboardHref = (domain, name) => `${domainHref(domain)}/dashboards/${name}`;
