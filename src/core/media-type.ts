export const essenceOf = (contentType: string): string => contentType.replace(/;.*/s, "").trim().toLowerCase();

const TEXTUAL = /^$|^text\/|json|[/+-](xml|yaml|csv|javascript|graphql|urlencoded|diff|patch|sql|toml)$/;

/** Whether content of this type is text. Content that states no type is taken for text too. */
export const isTextual = (contentType: string): boolean => TEXTUAL.test(essenceOf(contentType));
