import starlight from '@astrojs/starlight';
import { defineConfig } from 'astro/config';

const locales = { root: { label: 'English', lang: 'en' }, fr: { label: 'Français' } };

export default defineConfig({
  site: 'https://example.com',
  base: '/manual',
  redirects: { '/old-guide': '/manual/guide/' },
  integrations: [starlight({ title: 'Harbour', locales, pagefind: false })],
});
