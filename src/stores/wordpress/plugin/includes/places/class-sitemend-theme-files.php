<?php
/**
 * Names the theme's files that hold an address or a text.
 *
 * @package sitemend
 */

/**
 * Only a file's HTML is searched, as its code may hold secrets. No file is sent or written.
 */
final class Sitemend_Theme_Files {
	private const MAX_FILES = 1000;
	private const MAX_BYTES = 256 * 1024;

	/**
	 * Describes each matching file as a place that cannot be written.
	 *
	 * @param Sitemend_Query $query What to look for.
	 */
	public static function matching( Sitemend_Query $query ): array {
		$theme = wp_get_theme();
		$files = current_user_can( 'edit_others_posts' ) ? $theme->get_files( array( 'php', 'html' ), 2, true ) : array();
		$found = array();
		foreach ( array_slice( array_filter( $files ), 0, self::MAX_FILES, true ) as $name => $path ) {
			if ( is_readable( $path ) && filesize( $path ) <= self::MAX_BYTES && self::has( (string) file_get_contents( $path ), $query ) ) {
				$owner   = 0 === strpos( $path, get_stylesheet_directory() . '/' ) ? get_stylesheet() : get_template();
				$editor  = 'html' === pathinfo( $name, PATHINFO_EXTENSION ) ? 'site-editor.php' : 'theme-editor.php?theme=' . rawurlencode( $owner ) . '&file=' . rawurlencode( $name );
				$found[] = array(
					'id'        => "file:$owner/$name",
					'name'      => "the theme's file $owner/$name",
					'edit'      => admin_url( $editor ),
					'is_shared' => true,
					'obstacle'  => "sitemend does not edit a theme's files\nRepair it there.",
				);
			}
		}
		return $found;
	}

	/**
	 * Whether the HTML of a file matches.
	 *
	 * @param string         $source The file.
	 * @param Sitemend_Query $query  What to look for.
	 */
	private static function has( string $source, Sitemend_Query $query ): bool {
		if ( false === stripos( $source, $query->words[0] ) ) {
			return false;
		}
		$html = array_filter( token_get_all( $source ), static fn( $token ): bool => T_INLINE_HTML === $token[0] );
		return $query->matches( Sitemend_Query::without_settings( implode( array_column( $html, 1 ) ) ), false );
	}
}
