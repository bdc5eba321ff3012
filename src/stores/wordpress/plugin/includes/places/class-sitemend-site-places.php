<?php
/**
 * The places that belong to no post: terms, widgets, and the site's title and tagline.
 *
 * @package sitemend
 */

/**
 * Each function returns null for a row that readers are not shown.
 */
final class Sitemend_Site_Places {
	/** The only options that can be read or written, with what each is called. */
	const OPTIONS = array(
		'blogname'           => "the site's title",
		'blogdescription'    => "the site's tagline",
		'widget_block'       => 'a block widget',
		'widget_custom_html' => 'a Custom HTML widget',
		'widget_text'        => 'a Text widget',
		'widget_media_image' => 'an Image widget',
		'widget_media_audio' => 'an Audio widget',
		'widget_media_video' => 'a Video widget',
	);

	/**
	 * Opens one of `OPTIONS`. Of a widget's, only the strings of those in a sidebar count.
	 *
	 * @param string $name The option's name.
	 */
	public static function option( string $name ): ?Sitemend_Place {
		$cell = isset( self::OPTIONS[ $name ] ) ? Sitemend_Cell::read( 'options', 'option_value', 'option_name', $name ) : null;
		if ( ! $cell ) {
			return null;
		}
		$is_widget = 0 === strpos( $name, 'widget_' );
		$numbers   = $is_widget ? implode( '|', self::active_widgets( substr( $name, strlen( 'widget_' ) ) ) ) : '';
		return new Sitemend_Place(
			array(
				'id'           => "option:$name",
				'name'         => self::OPTIONS[ $name ],
				'edit'         => admin_url( $is_widget ? 'widgets.php' : 'options-general.php' ),
				'may_edit'     => current_user_can( $is_widget ? 'edit_theme_options' : 'manage_options' ),
				'cell'         => $cell,
				'holds'        => $is_widget ? 'post' : 'text',
				'sanitize'     => $is_widget ? null : static fn( string $raw ) => sanitize_option( $name, $raw ),
				'paths'        => $is_widget ? "~^/(?:$numbers)/(?:title|text|content|caption|alt|url|link_url|mp3|mp4)$~" : null,
				'clear_caches' => static function () use ( $name ) {
					wp_cache_delete( $name, 'options' );
					wp_cache_delete( 'alloptions', 'options' );
					// A network keeps its own copy of each site's title.
					if ( 'blogname' === $name && is_multisite() ) {
						clean_blog_cache( get_current_blog_id() );
					}
				},
			)
		);
	}

	/**
	 * Opens the description of a category, a tag or another term.
	 *
	 * @param int $id The term's number within its taxonomy.
	 */
	public static function term( int $id ): ?Sitemend_Place {
		$cell = Sitemend_Cell::read( 'term_taxonomy', 'description', 'term_taxonomy_id', $id );
		$term = $cell && is_taxonomy_viewable( $cell->row->taxonomy ) ? get_term( (int) $cell->row->term_id, $cell->row->taxonomy ) : null;
		if ( ! $term instanceof WP_Term ) {
			return null;
		}
		return new Sitemend_Place(
			array(
				'id'           => "term:$id",
				'name'         => 'the description of "' . wp_specialchars_decode( $term->name ) . '"',
				'edit'         => admin_url( "term.php?taxonomy=$term->taxonomy&tag_ID=$term->term_id" ),
				'may_edit'     => current_user_can( 'edit_term', $term->term_id ),
				'cell'         => $cell,
				'page'         => get_term_link( $term ),
				'holds'        => 'data',
				'clear_caches' => static fn() => clean_term_cache( $term->term_id, $term->taxonomy, false ),
			)
		);
	}

	/**
	 * Lists the kinds of place that the user cannot edit, in words.
	 *
	 * @return string[]
	 */
	public static function out_of_reach(): array {
		$needs = array(
			"other people's posts and their comments" => 'edit_others_posts',
			'pages'                                   => 'edit_published_pages',
			'term descriptions'                       => 'manage_categories',
			'menus, widgets and templates'            => 'edit_theme_options',
			"the site's title and tagline"            => 'manage_options',
		);
		return array_keys( array_filter( $needs, static fn( string $capability ): bool => ! current_user_can( $capability ) ) );
	}

	/**
	 * Lists the numbers of the widgets of one kind that are in a sidebar.
	 *
	 * @param string $kind The kind, such as `text`.
	 * @return int[]
	 */
	private static function active_widgets( string $kind ): array {
		$numbers = array();
		foreach ( wp_get_sidebars_widgets() as $sidebar => $widgets ) {
			foreach ( is_registered_sidebar( $sidebar ) && 'wp_inactive_widgets' !== $sidebar ? (array) $widgets : array() as $widget ) {
				if ( preg_match( "/^$kind-(\d+)$/", $widget, $found ) ) {
					$numbers[] = (int) $found[1];
				}
			}
		}
		return $numbers;
	}
}
