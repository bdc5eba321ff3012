const docs = { routeBasePath: 'handbook', versions: { current: { path: 'soon' } } };

export default {
  title: 'Harbour',
  url: 'https://example.com',
  baseUrl: '/manual/',
  onBrokenLinks: 'warn',
  future: { v4: { removeLegacyPostBuildHeadAttribute: true }, faster: true },
  i18n: { defaultLocale: 'en', locales: ['en', 'fr'] },
  presets: [['classic', { docs, blog: { onUntruncatedBlogPosts: 'ignore' } }]],
  plugins: [
    ['@docusaurus/plugin-content-docs', { id: 'crew', path: 'crew-docs', routeBasePath: 'crew' }],
    ['@docusaurus/plugin-client-redirects', { redirects: [{ from: '/old-crew', to: '/crew/' }] }],
  ],
};
