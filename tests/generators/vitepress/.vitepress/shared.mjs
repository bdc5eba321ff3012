export const shared = { title: 'Harbour', sitemap: { hostname: 'https://example.com/manual/' } };
